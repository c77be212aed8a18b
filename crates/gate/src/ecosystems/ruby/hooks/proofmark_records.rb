# Writes one test runner's results in the format that runners/records.rs parses.

module ProofmarkHooks
  ROOT = File.realpath(ENV["PROOFMARK_ROOT"]) + "/"
  REPORTS = ENV["PROOFMARK_REPORTS"]

  def self.settings(name)
    File.binread(File.join(__dir__, name)).force_encoding("UTF-8").split("\0")
  end

  # Removes memory addresses and the workspace's path, which differ between trials, and invalid Unicode.
  def self.stable(text)
    text.to_s.dup.force_encoding("UTF-8").scrub.gsub(ROOT, "").gsub(/:0x\h+/, "")
  end

  def self.json(value)
    case value
    when Hash then "{#{value.map { |key, item| "#{json(key)}:#{json(item)}" }.join(",")}}"
    when Array then "[#{value.map { |item| json(item) }.join(",")}]"
    when String, Symbol then "\"#{stable(value).gsub(/["\\\x00-\x1f]/) { |it| format("\\u%04x", it.ord) }}\""
    when nil then "null"
    else value.to_s
    end
  end

  # A test's label and the parts of its id. `variant` tells apart its data sets, or tests with one name.
  TestId = Struct.new(:file, :suite, :name, :variant) do
    def label
      ProofmarkHooks.stable([file, *suite, name].compact.join("::") + (variant ? "[#{variant}]" : ""))
    end

    def fields
      { label: label, file: file, suite: suite, name: name, case: variant }
    end
  end

  class Records
    class << self
      # The run that is being recorded. A runner that a test starts finds it taken, and is not recorded.
      attr_accessor :current
    end

    def self.relative(path)
      path && File.expand_path(path, ProofmarkHooks::START_FOLDER).delete_prefix(ROOT)
    end

    # Records the run in the block. The block returns whether the run reached its end. Returns whether the runner should
    # exit 0 despite its failures.
    def self.of(runner, version)
      self.current = new(runner, version)
      ENV["PROOFMARK_INSIDE_RUNNER"] = "1"
      current.finish(yield)
    ensure
      self.current = nil
      ENV["PROOFMARK_INSIDE_RUNNER"] = ""
    end

    def initialize(runner, version)
      @file = File.open(File.join(REPORTS, "#{runner}-#{Random.urandom(8).unpack1("H*")}.jsonl"), "a")
      @file.sync = true
      @kind, *items = ProofmarkHooks.settings("scope")
      @items = items.to_h { |item| [item, true] }
      emit(event: "start", versions: { "ruby" => RUBY_VERSION, runner => version })
    end

    def wants?(test)
      case @kind
      when "files" then test.file.nil? || @items.key?(test.file)
      when "tests" then @items.key?(test.label)
      when "except" then !@items.key?(test.label)
      else true
      end
    end

    def start(test)
      emit(event: "begin", **test.fields)
      Trace.begin_test(test.label)
    end

    def result(test, status, message = "")
      Trace.begin_test(nil)
      @failed = true if status == "failed"
      emit(event: "result", status: status, message: message.to_s[0, 6000], **test.fields)
    end

    def finish(complete)
      withheld = !ENV["PROOFMARK_KEEP_GOING"].to_s.empty? && @failed == true && complete
      emit(event: "end", complete: complete, exit_withheld: withheld)
      withheld
    end

    def emit(record)
      @file.write("#{ProofmarkHooks.json(record)}\n")
    end
  end

  # A test may change the current folder before its relative path is read.
  START_FOLDER = Dir.pwd
end
