# Records Minitest's results, and runs only the tests in the scope.

module ProofmarkHooks
  module MinitestRun
    def self.identify(suite, method)
      file = suite.method_defined?(method) ? suite.instance_method(method).source_location&.first : nil
      # A spec's method is numbered by its position, which changes when another is added.
      name = method.to_s.sub(/\Atest_\d{4,}_/, "")
      same = suite.instance_methods.grep(/\Atest_\d{4,}_#{Regexp.escape(name)}\z/).sort if name != method.to_s
      repeat = same&.index(method.to_sym).to_i
      TestId.new(Records.relative(file), suite.name.to_s.split("::"), name, repeat.zero? ? nil : (repeat + 1).to_s)
    end

    def run(*)
      return super if Records.current

      passed = nil
      Minitest::Runnable.runnables.each { |suite| suite.singleton_class.prepend(MinitestScope) }
      withheld = Records.of("minitest", Minitest::VERSION) do
        passed = super
        !MinitestReporter.was_interrupted
      end
      withheld || passed
    end
  end

  module MinitestScope
    def runnable_methods
      records = Records.current
      records ? super.select { |method| records.wants?(MinitestRun.identify(self, method)) } : super
    end
  end

  module MinitestReporter
    class << self
      attr_accessor :main
    end

    # Rails stops at the first failure by raising Interrupt, which leaves a test without a result.
    def self.was_interrupted
      !main || !main.instance_variable_get(:@proofmark_running).empty?
    end

    def start
      MinitestReporter.main ||= self if Records.current
      @proofmark_running = {}
      super
    end

    def prerecord(suite, method)
      if equal?(MinitestReporter.main) && Records.current
        test = @proofmark_running[[suite.name, method.to_s]] = MinitestRun.identify(suite, method)
        Records.current.start(test)
      end
      super
    end

    def record(result)
      key = [result.respond_to?(:klass) ? result.klass : result.class.name, result.name.to_s]
      test = @proofmark_running[key] if equal?(MinitestReporter.main)
      status = result.skipped? ? "skipped" : result.passed? ? "passed" : "failed"
      Records.current&.result(test, status, result.failure&.message) if test
      super.tap { @proofmark_running.delete(key) if test }
    end
  end

  ::Minitest.singleton_class.prepend(MinitestRun)
  ::Minitest::CompositeReporter.prepend(MinitestReporter)
end
