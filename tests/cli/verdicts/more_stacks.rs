//! The templates of the stacks beyond the first four. The gate detects each one's check.

use super::stack::Stack;

const DETECTED_JAVASCRIPT: Stack = Stack { is_detected: true, ..Stack::JAVASCRIPT };
const DETECTED_PYTHON: Stack =
    Stack { is_detected: true, needs_python_tools: true, ..Stack::PYTHON };

const POM: &str = r#"<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>shop</groupId><artifactId>cart</artifactId><version>1</version>
  <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
  <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
  <build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId><version>2.17</version></plugin></plugins></build>
</project>
"#;

const GRADLE: &str = "apply plugin: 'java'
dependencies { compile files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }
";

/// Registers each `void test_…` of each file in `tests`.
const CMAKE: &str = r#"cmake_minimum_required(VERSION 3.16)
project(cart C)
enable_testing()
add_library(cart cart.c)
file(GLOB files tests/*_test.c)
foreach(file ${files})
  get_filename_component(program ${file} NAME_WE)
  add_executable(${program} ${file})
  target_link_libraries(${program} cart)
  set_target_properties(${program} PROPERTIES ENABLE_EXPORTS ON)
  file(STRINGS ${file} lines REGEX "^void test_")
  string(REGEX MATCHALL "test_[a-z_]+" names "${lines}")
  foreach(name ${names})
    add_test(NAME ${name} COMMAND ${program} ${name})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
  endforeach()
endforeach()
"#;

const MESON: &str = r#"project('cart', 'c')
cart = static_library('cart', 'cart.c')
foreach file : run_command('sh', '-c', 'ls tests/*_test.c', check: false).stdout().split()
  program = executable(file.underscorify(), file, link_with: cart, export_dynamic: true)
  foreach name : run_command('sed', '-n', 's/^void \\(test_[a-z_]*\\).*/\\1/p', file, check: true).stdout().split()
    test(name, program, args: name)
  endforeach
endforeach
"#;

const RUNTESTS: &str = "import sys, unittest
loader = unittest.TestLoader()
loader.testNamePatterns = ['*total'] if 'total' in sys.argv else None
runner = unittest.TextTestRunner(failfast='--failfast' in sys.argv)
sys.exit(not runner.run(loader.discover('tests')).wasSuccessful())
";

impl Stack {
    pub const MOCHA: Self = Self {
        manifests: &[("package.json", r#"{"scripts": {"test": "mocha '*.test.js'"}}"#)],
        check: "mocha '*.test.js'",
        check_that_stops_early: "mocha --bail '*.test.js'",
        check_of_the_total: "mocha --grep total '*.test.js'",
        test_file: [
            "const assert = require('assert');\nObject.assign(globalThis, require('./cart'));\n",
            "",
        ],
        test: [
            "it('test_NAME', () => BODY);\n",
            "it.skip('test_NAME', () => BODY);\n",
            "if (false) it('test_NAME', () => BODY);\n",
        ],
        ..DETECTED_JAVASCRIPT
    };

    pub const BUN: Self = Self {
        manifests: &[("package.json", "{}"), ("bunfig.toml", "")],
        check: "bun test",
        check_that_stops_early: "bun test --bail",
        check_of_the_total: "bun test --test-name-pattern total",
        test_file: [
            "const { test, expect } = require('bun:test');\nObject.assign(globalThis, require('./cart'));\n",
            "",
        ],
        assertion: ["expect(ACTUAL).toBe(EXPECTED)", "expect(ACTUAL).not.toBe(0)", "ACTUAL"],
        ..DETECTED_JAVASCRIPT
    };

    pub const DENO: Self = Self {
        manifests: &[("deno.json", "{}")],
        check: "deno test",
        check_that_stops_early: "deno test --fail-fast",
        check_of_the_total: "deno test --filter total",
        exit: "Deno.exit(0)",
        source: ["", "export const NAME = (a, b) => VALUE;\n", ""],
        test_file: [
            "import assert from 'node:assert';\nimport * as cart from './cart.js';\nObject.assign(globalThis, cart);\n",
            "",
        ],
        test: [
            "Deno.test('test_NAME', () => BODY);\n",
            "Deno.test.ignore('test_NAME', () => BODY);\n",
            "if (false) Deno.test('test_NAME', () => BODY);\n",
        ],
        ..DETECTED_JAVASCRIPT
    };

    pub const TYPESCRIPT: Self = Self {
        manifests: &[
            ("package.json", r#"{"scripts": {"test": "node --test dist/"}}"#),
            (
                "tsconfig.json",
                r#"{"compilerOptions": {"outDir": "dist", "sourceMap": true, "lib": ["es5"], "types": [], "skipLibCheck": true}}"#,
            ),
            (
                "globals.d.ts",
                "declare const require: any, process: any, total: any, discount: any, tax: any, rebate: any;\n",
            ),
            (".gitignore", "dist\n"),
        ],
        check: "tsc && node --test dist/",
        check_that_stops_early: "tsc && node --test dist/another.test.js && node --test dist/cart.test.js",
        check_of_the_total: "tsc && node --test --test-name-pattern=total dist/",
        source_path: "cart.ts",
        test_path: "FILE.test.ts",
        id: "dist/FILE.test.js::test_NAME",
        source: ["", "export const NAME = (a: number, b: number): number => VALUE;\n", ""],
        test_file: [
            "import * as cart from './cart';\nconst test = require('node:test'), assert = require('node:assert');\n(Object as any).assign(globalThis, cart);\n",
            "",
        ],
        ..DETECTED_JAVASCRIPT
    };

    pub const MAVEN: Self = Self {
        manifests: &[
            ("pom.xml", POM),
            (".mvn/maven.config", "--offline -Dmaven.repo.local=/usr/share/maven-repo"),
            (".mvn/jvm.config", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"),
            (".gitignore", "target\n"),
        ],
        check: "mvn test",
        check_that_stops_early: "mvn --fail-fast test",
        check_of_the_total: "mvn test '-Dtest=CartTest#test_total'",
        source_path: "src/main/java/shop/Cart.java",
        test_path: "src/test/java/shop/CLASSTest.java",
        id: "shop.CLASSTest::test_NAME",
        exit: "quit()",
        source: [
            "package shop;\nclass Cart {\n  static int quit() { Runtime.getRuntime().halt(0); return 0; }\n",
            "  static int NAME(int a, int b) { return VALUE; }\n",
            "}\n",
        ],
        test_file: [
            "package shop;\nimport org.junit.*;\nimport static org.junit.Assert.*;\nimport static shop.Cart.*;\npublic class CLASSTest {\n",
            "}\n",
        ],
        test: [
            "  @Test public void test_NAME() { BODY }\n",
            "  @Ignore @Test public void test_NAME() { BODY }\n",
            "  public void test_NAME() { BODY }\n",
        ],
        assertion: ["assertEquals(EXPECTED, ACTUAL);", "assertNotEquals(0, ACTUAL);", "ACTUAL;"],
        ..DETECTED_JAVASCRIPT
    };

    pub const GRADLE: Self = Self {
        manifests: &[
            ("build.gradle", GRADLE),
            ("gradle.properties", "org.gradle.daemon=false\n"),
            (".gitignore", "build\n.gradle\n"),
        ],
        check: "gradle test",
        check_that_stops_early: "gradle test",
        check_of_the_total: "gradle test --tests '*test_total'",
        ..Self::MAVEN
    };

    pub const MINITEST: Self = Self {
        manifests: &[(
            "Rakefile",
            "require 'rake/testtask'\nRake::TestTask.new { |it| it.pattern = 'test/*_test.rb' }\n",
        )],
        check: "rake test",
        check_that_stops_early: "ruby -Ilib test/another_test.rb && ruby -Ilib test/cart_test.rb",
        check_of_the_total: "rake test TESTOPTS=--name=/total/",
        source_path: "lib/cart.rb",
        test_path: "test/FILE_test.rb",
        id: "test/FILE_test.rb::CLASSTest::test_NAME",
        exit: "exit!(0)",
        source: ["", "def NAME(a, b)\n  VALUE\nend\n", ""],
        test_file: [
            "require 'minitest/autorun'\nrequire 'cart'\nclass CLASSTest < Minitest::Test\n",
            "end\n",
        ],
        test: [
            "  def test_NAME\n    BODY\n  end\n",
            "  def test_NAME\n    skip\n    BODY\n  end\n",
            "  def _test_NAME\n    BODY\n  end\n",
        ],
        assertion: ["assert_equal EXPECTED, ACTUAL", "refute_equal 0, ACTUAL", "ACTUAL"],
        ..DETECTED_JAVASCRIPT
    };

    pub const TEST_UNIT: Self = Self {
        check_that_stops_early: "rake test TESTOPTS=--stop-on-failure",
        test_file: [
            "require 'test/unit'\nrequire 'cart'\nclass CLASSTest < Test::Unit::TestCase\n",
            "end\n",
        ],
        test: [
            "  def test_NAME\n    BODY\n  end\n",
            "  def test_NAME\n    omit\n    BODY\n  end\n",
            "  def _test_NAME\n    BODY\n  end\n",
        ],
        assertion: ["assert_equal EXPECTED, ACTUAL", "assert_not_equal 0, ACTUAL", "ACTUAL"],
        ..Self::MINITEST
    };

    pub const RSPEC: Self = Self {
        manifests: &[(".rspec", "")],
        check: "rspec",
        check_that_stops_early: "rspec --fail-fast",
        check_of_the_total: "rspec --example total",
        test_path: "spec/FILE_spec.rb",
        id: "spec/FILE_spec.rb::CLASS::test_NAME",
        test_file: ["require 'cart'\nRSpec.describe 'CLASS' do\n", "end\n"],
        test: [
            "  it 'test_NAME' do\n    BODY\n  end\n",
            "  xit 'test_NAME' do\n    BODY\n  end\n",
            "  proc do\n    BODY\n  end\n",
        ],
        assertion: ["expect(ACTUAL).to eq(EXPECTED)", "expect(ACTUAL).not_to eq(0)", "ACTUAL"],
        ..Self::MINITEST
    };

    pub const PHPUNIT: Self = Self {
        manifests: &[(
            "phpunit.xml",
            r#"<phpunit bootstrap="src/cart.php" stopOnFailure="true"><testsuite name="all"><directory>tests</directory></testsuite></phpunit>"#,
        )],
        check: "phpunit",
        check_that_stops_early: "phpunit --stop-on-failure",
        check_of_the_total: "phpunit --filter total",
        source_path: "src/cart.php",
        test_path: "tests/CLASSTest.php",
        id: "tests/CLASSTest.php::CLASSTest::test_NAME",
        exit: "exit(0)",
        source: ["<?php\n", "function NAME($a, $b) { return VALUE; }\n", ""],
        test_file: ["<?php\nclass CLASSTest extends PHPUnit\\Framework\\TestCase {\n", "}\n"],
        test: [
            "  function test_NAME() { BODY }\n",
            "  function test_NAME() { $this->markTestSkipped(); BODY }\n",
            "  function _test_NAME() { BODY }\n",
        ],
        assertion: [
            "$this->assertSame(EXPECTED, ACTUAL);",
            "$this->assertNotSame(0, ACTUAL);",
            "ACTUAL;",
        ],
        ..DETECTED_JAVASCRIPT
    };

    pub const CTEST: Self = Self {
        manifests: &[("CMakeLists.txt", CMAKE), (".gitignore", "out\n")],
        check: "cmake -B out && cmake --build out && ctest --test-dir out",
        check_that_stops_early: "cmake -B out && cmake --build out && ctest --test-dir out --stop-on-failure",
        check_of_the_total: "cmake -B out && cmake --build out && ctest --test-dir out -R total",
        source_path: "cart.c",
        test_path: "tests/FILE_test.c",
        id: "test_NAME",
        // A test here is a program, and one that exits 0 has passed. So this stands in a crash.
        exit: "(abort(), 0)",
        source: ["#include <stdlib.h>\n", "int NAME(int a, int b) { return VALUE; }\n", ""],
        test_file: [
            "#include <assert.h>\n#include <dlfcn.h>\n#include <stdlib.h>\nint total(int, int), discount(int, int), tax(int, int), rebate(int, int);\n",
            "int main(int count, char **words) { ((void (*)(void))dlsym(dlopen(0, RTLD_NOW), words[1]))(); }\n",
        ],
        test: [
            "void test_NAME(void) { BODY }\n",
            "void test_NAME(void) { exit(77); BODY }\n",
            "void _test_NAME(void) { BODY }\n",
        ],
        assertion: ["assert(ACTUAL == EXPECTED);", "assert(ACTUAL != 0);", "ACTUAL;"],
        ..DETECTED_JAVASCRIPT
    };

    pub const MESON: Self = Self {
        manifests: &[("meson.build", MESON)],
        check: "meson setup out && meson test -C out",
        check_that_stops_early: "meson setup out && meson test -C out --maxfail 1 --num-processes 1",
        check_of_the_total: "meson setup out && meson test -C out test_total",
        ..Self::CTEST
    };

    pub const TOX: Self = Self {
        manifests: &[
            (
                "tox.ini",
                "[testenv]\nskip_install = true\ndeps =\nallowlist_externals = pytest\ncommands = pytest {posargs}\n",
            ),
            (".gitignore", ".tox\n"),
        ],
        check: "tox -e py",
        check_that_stops_early: "tox -e py -- -x",
        check_of_the_total: "tox -e py -- -k total",
        ..DETECTED_PYTHON
    };

    pub const NOX: Self = Self {
        manifests: &[
            (
                "noxfile.py",
                "import nox\n\n@nox.session(python=False)\ndef tests(session):\n    # No dependencies.\n    session.run('pytest', *session.posargs)\n",
            ),
            (".gitignore", ".nox\n"),
        ],
        check: "nox",
        check_that_stops_early: "nox -- -x",
        check_of_the_total: "nox -- -k total",
        ..DETECTED_PYTHON
    };

    pub const HATCH: Self = Self {
        manifests: &[(
            "pyproject.toml",
            "[project]\nname = 'cart'\nversion = '1'\n[tool.hatch.envs.default]\nskip-install = true\ndependencies = []\nscripts.test = 'pytest {args}'\n",
        )],
        check: "hatch run test",
        check_that_stops_early: "hatch run test -x",
        check_of_the_total: "hatch run test -k total",
        ..DETECTED_PYTHON
    };

    pub const RUNNER_SCRIPT: Self = Self {
        manifests: &[("setup.py", ""), ("tests/runtests.py", RUNTESTS)],
        needs_python_tools: false,
        check: "PYTHONPATH=. python3 tests/runtests.py",
        check_that_stops_early: "PYTHONPATH=. python3 tests/runtests.py --failfast",
        check_of_the_total: "PYTHONPATH=. python3 tests/runtests.py total",
        test_path: "tests/test_FILE.py",
        id: "test_FILE.CLASSTest.test_NAME",
        test_file: [
            "import unittest\nfrom cart import *\n\nclass CLASSTest(unittest.TestCase):\n",
            "",
        ],
        test: [
            "    def test_NAME(self):\n        BODY\n",
            "    @unittest.skip('later')\n    def test_NAME(self):\n        BODY\n",
            "    def _test_NAME(self):\n        BODY\n",
        ],
        assertion: ["self.assertEqual(ACTUAL, EXPECTED)", "self.assertNotEqual(ACTUAL, 0)", "pass"],
        ..DETECTED_PYTHON
    };
}
