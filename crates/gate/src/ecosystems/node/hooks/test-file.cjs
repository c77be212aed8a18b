// Runs first in the process of each node:test file, to catch early exits and load errors that no reporter sees.
"use strict";

const { inspect } = require("util");
const { isMainThread } = require("worker_threads");
const { Records, isInScope } = require("./records.cjs");

const file = process.argv[1];

/** Marks the run incomplete on process.exit(). Node passes a file that exits 0, even with tests still to run. */
function watchForExit() {
  const exit = process.exit;
  process.exit = function exitEarly(...status) {
    const caller = String(new Error().stack).split("\n")[2] || "";
    // `--test-force-exit` also calls process.exit(), but only after every test has run.
    if (!caller.includes("node:internal/test_runner")) {
      new Records().end(false);
    }
    return exit.apply(this, status);
  };
}

/** Reports a file that fails to load. Without a parent `node --test` process, nothing else would. */
function watchForCrash() {
  let crash;
  process.on("uncaughtExceptionMonitor", (error) => (crash = error));
  process.on("exit", () => {
    if (crash && !require("./test-reporter.cjs").hasStarted) {
      const records = new Records();
      records.unloaded(file, inspect(crash));
      process.exitCode = records.end(true) ? 0 : 1;
    }
  });
}

if (isMainThread && !process.execArgv.includes("--test")) {
  const hasParent = Boolean(process.env.NODE_TEST_CONTEXT);
  if (hasParent && !isInScope(file)) {
    process.exit(0);
  }
  // Remove our options, so that a process which a test forks does not inherit them.
  process.execArgv = process.execArgv.filter((word) => !word.includes(__dirname) && !word.startsWith("--test-reporter"));
  watchForExit();
  if (!hasParent) {
    watchForCrash();
  }
}
