// Loads the runner and coverage hooks. This runs first in every Node process of a check, so it does as little as it can.
"use strict";

const fs = require("fs");

const { PATH = "", PROOFMARK_SHIMS, PROOFMARK_REPORTS, PROOFMARK_INSIDE_RUNNER, PROOFMARK_TRACE } = process.env;
const script = process.argv[1];

const program = script && fs.existsSync(script) ? fs.realpathSync(script) : "";
const isPackageManager = /\/(npm-cli\.js|npx-cli\.js|pnpm\.cjs)$/.test(program);

if (PROOFMARK_REPORTS && !PROOFMARK_INSIDE_RUNNER) {
  if (/\/jest(-cli)?\/bin\/jest\.js$/.test(program)) {
    require("./jest-start.cjs")(program);
  } else if (/\/mocha\/(bin\/_?mocha(\.js)?|lib\/cli\/cli\.js)$/.test(program)) {
    require("./mocha.cjs")(program.replace(/\/(bin|lib\/cli)\/[^/]*$/, ""));
  } else if (/\/vitest\/vitest\.mjs$/.test(program)) {
    require("./vitest.cjs")();
  } else if (isPackageManager) {
    // A version manager may have put the real `node` ahead of our shim. Put the shim first again for the package's
    // scripts.
    process.env.PATH = `${PROOFMARK_SHIMS}:${PATH}`;
  }
}

if (PROOFMARK_TRACE && !isPackageManager) {
  try {
    const files = Object.entries(JSON.parse(fs.readFileSync(PROOFMARK_TRACE, "utf8")).files);
    const scripts = files.filter(([name]) => /\.[cm]?[jt]sx?$/.test(name));
    if (scripts.length > 0) {
      require("./trace.cjs")(scripts);
    }
  } catch {
    // Node's inspector may be missing or forbidden. The gate then measures coverage by whole files.
  }
}
