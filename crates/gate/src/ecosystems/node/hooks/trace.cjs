// Records which changed statements run, by setting a breakpoint on each and removing it once it is hit.
//
// V8's own coverage has one set of counters for the whole process, and reading them clears them. Using it would corrupt
// the coverage figures of c8, Jest and Node's own test runner.
"use strict";

const { closeSync, existsSync, openSync, readFileSync, realpathSync, statSync, writeSync } = require("fs");
const { Session } = require("inspector");
const path = require("path");
const { fileURLToPath } = require("url");
const { positionsIn } = require("./source-map.cjs");

const ROOT = realpathSync(process.env.PROOFMARK_ROOT);
const REPORTS = process.env.PROOFMARK_REPORTS;

function linesOf(text) {
  return text.replace(/^\uFEFF/, "").split(/\r?\n/);
}

class TracedFile {
  constructor(name, points) {
    this.name = name;
    this.path = path.join(ROOT, name);
    this.lines = linesOf(readFileSync(this.path, "utf8"));
    // V8 counts lines from 0, and columns in UTF-16 units.
    this.points = points.map(({ start: [line, bytes] }) => ({
      line: line - 1,
      column: Buffer.from(this.lines[line - 1] ?? "").subarray(0, bytes).toString().length,
    }));
    this.recorded = new Set();
  }

  /** The points' positions in a script that is this file, perhaps wrapped or with types blanked out. Otherwise null. */
  positionsInOwn(source) {
    const lines = linesOf(source);
    const positions = this.points.map(({ line, column }) => {
      const [own, given = ""] = [this.lines[line], lines[line]];
      const shift = line === 0 ? given.indexOf(own) : given.length === own.length && given[column] === own[column] ? 0 : -1;
      return shift < 0 ? null : { line, column: column + shift };
    });
    return positions.includes(null) ? null : positions;
  }

  /** The points' positions in a script that was compiled from this file's current text. Otherwise null. */
  positionsInCompiled(script, { map, folder }) {
    const resolve = (it) => (it.startsWith("file:") ? fileURLToPath(it) : path.resolve(folder, map.sourceRoot ?? "", it));
    const index = map.sources.findIndex((it) => it && resolve(it) === this.path);
    if (index < 0) {
      return null;
    }
    const content = map.sourcesContent?.[index];
    const isCurrent = content
      ? linesOf(content).join("\n") === this.lines.join("\n")
      : statSync(script).mtimeMs >= statSync(this.path).mtimeMs;
    return isCurrent ? positionsIn(map, index, this.points) : null;
  }

  /** Whether all is recorded: every point, and the extra point `null` that says that the file was loaded. */
  get isDone() {
    return this.recorded.size > this.points.length;
  }

  record(point) {
    if (!this.recorded.has(point)) {
      this.recorded.add(point);
      const descriptor = openSync(path.join(REPORTS, `node-${process.pid}.hits`), "a");
      writeSync(descriptor, `${JSON.stringify({ file: this.name, point })}\n`);
      closeSync(descriptor);
    }
  }
}

function sourceMapOf(script, url) {
  const inline = /^data:[^,]*;base64,(.*)/.exec(url);
  const file = inline ? script : path.resolve(path.dirname(script), decodeURI(url));
  const map = JSON.parse(inline ? Buffer.from(inline[1], "base64") : readFileSync(file));
  return { map, folder: path.dirname(file) };
}

module.exports = function trace(points) {
  const files = points.filter(([name]) => existsSync(path.join(ROOT, name))).map((it) => new TracedFile(...it));
  const session = new Session();
  session.connect();
  // An inspector session in the same thread calls back before `post` returns, so this is synchronous.
  const ask = (method, parameters) => {
    let answer;
    session.post(method, parameters, (_, result) => (answer = result));
    return answer;
  };
  const breakpoints = new Map();
  const unrelated = new Set();

  function attach({ scriptId, url, sourceMapURL, startLine, startColumn }) {
    const script = url.startsWith("file:") ? fileURLToPath(url) : url;
    if (!script.startsWith(ROOT) || script.includes("/node_modules/", ROOT.length) || unrelated.has(script)) {
      return;
    }
    const own = files.find((file) => file.path === script);
    // An inline source map means that the file was compiled as it was loaded, so positions need mapping.
    const isCompiled = sourceMapURL?.startsWith("data:");
    const asItIs = own && !isCompiled && own.positionsInOwn(ask("Debugger.getScriptSource", { scriptId }).scriptSource);
    const sourceMap = !asItIs && sourceMapURL && sourceMapOf(script, sourceMapURL);
    const found = asItIs ? [[own, asItIs]] : files.map((it) => [it, sourceMap && it.positionsInCompiled(script, sourceMap)]);
    const traced = found.filter(([, positions]) => positions);
    if (traced.length === 0 && !own) {
      unrelated.add(script);
    }
    for (const [file, positions] of traced) {
      file.record(null);
      const placed = new Map();
      positions.forEach((position, point) => {
        if (position && !file.recorded.has(point)) {
          const columnNumber = position.column + (position.line === 0 ? startColumn : 0);
          const location = { scriptId, lineNumber: position.line + startLine, columnNumber };
          const key = `${location.lineNumber}:${columnNumber}`;
          const id = placed.get(key) ?? ask("Debugger.setBreakpoint", { location })?.breakpointId;
          placed.set(key, id);
          breakpoints.set(id, [...(breakpoints.get(id) ?? []), () => file.record(point)]);
        }
      });
    }
  }

  session.on("Debugger.scriptParsed", ({ params }) => {
    try {
      attach(params);
    } catch {
      // If a source map cannot be read, the file stays untraced and the gate measures it as a whole.
    }
  });
  session.on("Debugger.paused", ({ params: { hitBreakpoints = [] } }) => {
    for (const breakpointId of hitBreakpoints) {
      breakpoints.get(breakpointId)?.forEach((record) => record());
      ask("Debugger.removeBreakpoint", { breakpointId });
    }
    ask("Debugger.resume");
    // Detach as soon as possible: a debugger turns off V8's compilation cache, which Jest needs to be fast.
    if (files.every((file) => file.isDone)) {
      ask("Debugger.disable");
    }
  });
  ask("Debugger.enable", { maxScriptsCacheSize: 0 });
};
