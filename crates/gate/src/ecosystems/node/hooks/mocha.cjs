// Records Mocha's results by wrapping its `Mocha` class, so the project's own reporter still runs.
"use strict";

const { readFileSync } = require("fs");
const { inspect } = require("util");
const { Records, isInScope, isNarrowed } = require("./records.cjs");

function explain(error) {
  return error instanceof Error ? `${error.name}: ${error.message}\n${error.stack}` : inspect(error);
}

/** Loads the files one by one, so that one that fails does not stop the others. */
function loadApart(Mocha, unloaded) {
  const load = Mocha.prototype.loadFilesAsync;
  Mocha.prototype.loadFilesAsync = async function loadEach(...options) {
    const files = this.files;
    try {
      for (const file of files) {
        this.files = [file];
        await load.apply(this, options).catch((error) => unloaded.push([file, error]));
      }
    } finally {
      this.files = files;
    }
  };
}

/** Drops the tests outside the scope, and turns off `--bail`. Every file stays loaded, since it may have root hooks. */
function prepare(suite, isWanted) {
  suite.bail(false);
  suite.tests = suite.tests.filter(isWanted);
  suite.suites.forEach((inner) => prepare(inner, isWanted));
}

function recordRun(runner, records) {
  const reported = new Set();
  const record = (test, status, message) => {
    reported.add(test);
    records.test(test.file ?? test.parent?.file ?? ".", test.titlePath(), status, message);
  };
  runner.on("pass", (test) => record(test, "passed"));
  runner.on("pending", (test) => record(test, "skipped"));
  runner.on("fail", (test, error) => {
    // A failing hook keeps the rest of its suite from running.
    const stopped = [];
    if (test.type === "hook") {
      test.parent?.eachTest?.((it) => it.state || it.pending || reported.has(it) || stopped.push(it));
    }
    (stopped.length > 0 ? stopped : [test]).forEach((it) => record(it, "failed", explain(error)));
  });
}

module.exports = function start(folder) {
  const Mocha = require(`${folder}/lib/mocha.js`);
  const [run, unloaded] = [Mocha.prototype.run, []];
  loadApart(Mocha, unloaded);
  Mocha.prototype.run = function runAndRecord(done = () => {}) {
    if (process.env.PROOFMARK_INSIDE_RUNNER) {
      return run.call(this, done);
    }
    process.env.PROOFMARK_INSIDE_RUNNER = "1";
    const records = new Records({ mocha: require(`${folder}/package.json`).version });
    for (const [file, error] of unloaded) {
      console.error(`${file}: ${explain(error)}`);
      records.unloaded(file, explain(error));
    }
    const { alone } = JSON.parse(readFileSync(process.env.PROOFMARK_TRACE, "utf8"));
    const titles = alone.map(({ suite = [], name }) => [...suite, name].join(" "));
    const isInFiles = (test) => !isNarrowed || !test.file || isInScope(test.file);
    prepare(this.suite, (test) => isInFiles(test) && (titles.length === 0 || titles.includes(test.fullTitle())));
    this.options.bail = false;
    const runner = run.call(this, (failures) => done(records.end(true) ? 0 : failures + unloaded.length));
    recordRun(runner, records);
    return runner;
  };
};
