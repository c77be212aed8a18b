// Adds our results processor and filter to Jest's command line before Jest reads it.
"use strict";

const { readFileSync } = require("fs");
const { Records, isNarrowed } = require("./records.cjs");

const RUNS_NO_TEST = /^(--(help|version|init|listTests|showConfig|clearCache)|-h|-v)$/;

module.exports = function start(program) {
  const given = process.argv.slice(2);
  if (given.some((word) => RUNS_NO_TEST.test(word))) {
    return;
  }
  process.env.PROOFMARK_INSIDE_RUNNER = "1";
  const { version } = require(`${program}/../../package.json`);
  Object.assign(module.exports, { version, records: new Records({ jest: version }) });

  const own = ["--bail=0", `--testResultsProcessor=${require.resolve("./jest-results.cjs")}`];
  if (isNarrowed && !given.some((word) => word.startsWith("--filter"))) {
    own.push(`--filter=${require.resolve("./jest-filter.cjs")}`);
  }
  if (isNarrowed || process.env.PROOFMARK_OLD_TESTS) {
    own.push("--passWithNoTests");
  }
  const { alone } = JSON.parse(readFileSync(process.env.PROOFMARK_TRACE, "utf8"));
  if (alone.length > 0 && !given.some((word) => /^(-t|--test-?name-?pattern)(=|$)/i.test(word))) {
    const titles = alone.map(({ suite = [], name }) => [...suite, name].join(" ").replace(/[^\w ]/g, "."));
    own.push(`--testNamePattern=^(${titles.join("|")})$`);
  }
  // Jest turns a repeated option into a list, so remove the user's copies of the options that we set.
  const line = given.join("\0");
  const replaced = /(^|\0)(-b|--bail)([=\0](\d+|true|false))?(?=\0|$)|(^|\0)--testResultsProcessor[=\0][^\0]*/g;
  const kept = line.replace(replaced, "").split("\0").filter((word) => word && !own.includes(word));
  const end = kept.includes("--") ? kept.indexOf("--") : kept.length;
  process.argv.splice(2, Infinity, ...kept.slice(0, end), ...own, ...kept.slice(end));
  // Jest reads process.argv at start-up. Restore it afterwards, for tests that run in this process.
  process.nextTick(() => process.argv.splice(2, Infinity, ...given));
};
