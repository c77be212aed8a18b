# Attaches a recorder to Minitest, test-unit or RSpec when its classes are defined, and starts the tracing.

module ProofmarkHooks
  # The class whose definition shows that a runner is loaded, and the file that hooks it.
  RECORDERS = {
    "Minitest::CompositeReporter" => "proofmark_minitest",
    "Test::Unit::AutoRunner" => "proofmark_test_unit",
    "RSpec::Core::Runner" => "proofmark_rspec",
  }
  # A class may define its own `name`.
  NAME = Module.instance_method(:name)

  def self.start
    require_relative "proofmark_records"
    require_relative "proofmark_trace"
    return unless ENV["PROOFMARK_INSIDE_RUNNER"].to_s.empty?

    # Ruby loads the files that `-r` names on its command line before this one.
    ObjectSpace.each_object(Class).to_a.each { |loaded| attach(loaded) }
    TracePoint.new(:end) { |event| attach(event.self) }.enable
  end

  def self.attach(defined)
    recorder = RECORDERS.delete(NAME.bind(defined).call)
    require File.join(__dir__, recorder) if recorder
  end

  start if ENV["PROOFMARK_REPORTS"]
end
