# Records RSpec's results, turns off fail-fast and runs only the examples in the scope.

module ProofmarkHooks
  class RSpecListener
    def initialize(records)
      @records = records
      @ids = {}.compare_by_identity
      @seen = Hash.new(0)
    end

    # Gives an example its id. This is done before any runs, so that examples with one name are numbered in the order
    # of their definition.
    def identify(example)
      groups = example.example_group.parent_groups.reverse
      file = Records.relative(groups.first.metadata[:absolute_file_path] || groups.first.metadata[:file_path])
      name = example.metadata[:description].to_s
      test = TestId.new(file, groups.map { |it| it.description.to_s }, name.empty? ? "(no title)" : name)
      count = @seen[test.label] += 1
      test.variant = count.to_s if count > 1
      @ids[example] = test
    end

    def example_started(event)
      @records.start(@ids[event.example] || identify(event.example))
    end

    def example_passed(event)
      @records.result(@ids[event.example], "passed")
    end

    def example_pending(event)
      @records.result(@ids[event.example], "skipped")
    end

    def example_failed(event)
      error = event.exception
      @records.result(@ids[event.example], "failed", "#{error.class}: #{error.message.strip}")
    end
  end

  module RSpecRun
    EVENTS = %i[example_started example_passed example_pending example_failed].freeze

    def run_specs(groups)
      return super if Records.current

      status = nil
      withheld = Records.of("rspec", ::RSpec::Core::Version::STRING) do
        listener = RSpecListener.new(Records.current)
        @configuration.force(fail_fast: false)
        @configuration.reporter.register_listener(listener, *EVENTS)
        @world.example_groups.flat_map(&:descendants).each do |group|
          unwanted = group.examples.reject { |example| Records.current.wants?(listener.identify(example)) }
          group.filtered_examples.reject! { |example| unwanted.include?(example) }
        end
        status = super
        !@world.wants_to_quit && !@world.non_example_failure
      end
      withheld ? 0 : status
    end
  end

  ::RSpec::Core::Runner.prepend(RSpecRun)
end
