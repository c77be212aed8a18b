# Records which changed statements run, by tracing the lines of the changed files alone. Other code runs at full speed,
# and Ruby's Coverage module stays free for the project's own use.

module ProofmarkHooks
  module Trace
    @recorded = {}

    def self.begin_test(label)
      @test = label
      @recorded = {}
    end

    def self.record(file, point)
      return if @recorded[[file, point]]

      @recorded[[file, point]] = true
      @hits.write("#{ProofmarkHooks.json(file: file, point: point, test: @test)}\n")
    rescue IOError, SystemCallError, ThreadError
      # A test may have closed every file. Tracing must not fail it.
    end

    def self.attach(file, ranges, code)
      @hits ||= File.open(File.join(REPORTS, "ruby.hits"), "a").tap { |it| it.sync = true }
      record(file, nil)
      by_line = Hash.new { |known, line| known[line] = ranges.each_index.select { |at| ranges[at].cover?(line) } }
      TracePoint.new(:line) { |event| by_line[event.lineno].each { |point| record(file, point) } }.enable(target: code)
    rescue ArgumentError
      # The file has no line that can run.
    end

    points = ProofmarkHooks.settings("points").each_slice(3).group_by(&:first)
    unless points.empty?
      TracePoint.new(:script_compiled) do |event|
        code = event.instruction_sequence
        file = code.absolute_path.to_s.delete_prefix(ROOT)
        attach(file, points[file].map { |_, first, last| first.to_i..last.to_i }, code) if points[file] && !event.eval_script
      end.enable
    end
  end
end
