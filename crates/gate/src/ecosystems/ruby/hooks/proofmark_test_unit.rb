# Records test-unit's results, and runs only the tests in the scope.

module ProofmarkHooks
  module TestUnitRun
    def run
      return super if Records.current

      passed = nil
      self.stop_on_failure = false if respond_to?(:stop_on_failure=)
      ::Test::Unit::TestCase.prepend(TestUnitCase)
      require "test/unit/version"
      withheld = Records.of("test-unit", ::Test::Unit::VERSION) do
        passed = super
        true
      end
      withheld || passed
    end
  end

  module TestUnitCase
    def run(context, *)
      records = Records.current
      return super if records.nil? || Thread.current[:proofmark_in_test]

      file = respond_to?(method_name) ? method(method_name).source_location&.first : nil
      name = method_name.to_s.delete_prefix("test: ")
      test = TestId.new(Records.relative(file), self.class.name.to_s.split("::"), name, data_label&.to_s)
      return unless records.wants?(test)

      # Newer versions pass a context that holds the result.
      result = context.respond_to?(:faults) ? context : context.result
      before = result.faults.size
      records.start(test)
      begin
        Thread.current[:proofmark_in_test] = true
        super
      ensure
        Thread.current[:proofmark_in_test] = false
      end
      faults = result.faults.drop(before).group_by { |fault| fault.class.name.split("::").last }
      failure = (faults["Failure"] || faults["Error"])&.first
      status = failure ? "failed" : faults["Omission"] || faults["Pending"] ? "skipped" : "passed"
      records.result(test, status, failure&.message)
    end
    ruby2_keywords :run if respond_to?(:ruby2_keywords, true)
  end

  ::Test::Unit::AutoRunner.prepend(TestUnitRun)
end
