//! Importing datasets from files and from the hub, and selecting their instances.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use super::*;
use crate::harness::installed::GRADER;

/// A Python script that converts the dataset to Parquet and CSV, with the libraries that users
/// would use.
const CONVERT: &str = r#"
import csv, json, pyarrow, pyarrow.parquet
rows = [json.loads(line) for line in open("data.jsonl", encoding="utf-8", newline="\n")]
for name, codec in ("data.parquet", "snappy"), ("zstd.PARQUET", "zstd"):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), name, compression=codec)
with open("excel.csv", "w", encoding="utf-8-sig", newline="") as file:
    out = csv.writer(file)
    out.writerow(name.replace("repo", "Repo").replace("FAIL_TO_PASS", "fail_to_pass") for name in rows[0])
    text = lambda value: json.dumps(value) if isinstance(value, list) else value
    out.writerows([[text(value) for value in row.values()] for row in rows] + [[]])
"#;

/// Runs `bench run --dry-run` on `dataset`, which prints the plan and starts no container.
fn plan(bench: &Bench, dataset: &str, flags: &str) -> Ran {
    bench
        .bench(&format!("run --dry-run --suite swe-verified --dataset {dataset} --out run {flags}"))
}

#[test]
fn every_format_and_the_hub_give_the_same_dataset() {
    let mut odd = record("b");
    odd["problem_statement"] = "A \"quote\", é,\r\nand a separator\u{2028}.".into();
    odd["hints_text"] = Value::Null;
    let mut bench = Bench::with([record("a"), odd.clone()]);
    bench.write("notepad.jsonl", format!("\u{feff}{odd}\r\n\r\n{}", record("a")));
    Ran::of(bench.program(&*GRADER).args(["-c", CONVERT])).exits(0);
    let (hub, parquet) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        std::fs::read(bench.root.join("data.parquet")).unwrap(),
    );
    bench.0.set_env("HF_ENDPOINT", format!("http://{}", hub.local_addr().unwrap()));
    std::thread::spawn(move || {
        let files = ["README.md", "data/dev-0.parquet", "data/test-0.parquet"]
            .map(|it| json!({"rfilename": it}));
        let listing = json!({"sha": "c0ffee", "siblings": files}).to_string();
        let versions = ["default", "hard", "v1"]
            .map(|it| json!({"rfilename": format!("data/{it}/test-0.parquet")}));
        let versioned = json!({"sha": "c0ffee", "siblings": versions}).to_string();
        for mut client in hub.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&client)
                .lines()
                .map(Result::unwrap)
                .take_while(|it| !it.is_empty())
                .collect();
            let (status, body) = match head[0].split(' ').nth(1).unwrap() {
                "/api/datasets/owner/name/revision/main" => (200, listing.as_bytes()),
                "/datasets/owner/name/resolve/c0ffee/data/test-0.parquet" => (200, &parquet[..]),
                "/api/datasets/owner/versioned/revision/main" => (200, versioned.as_bytes()),
                "/datasets/owner/versioned/resolve/c0ffee/data/v1/test-0.parquet" => {
                    (200, &parquet[..])
                }
                _ => (404, &[][..]),
            };
            write!(client, "HTTP/1.1 {status} Hub\r\nConnection: close\r\n\r\n").unwrap();
            client.write_all(body).unwrap();
        }
    });
    let expected = plan(&bench, "data.jsonl", "").exits(0).result()["dataset"]["sha256"].clone();

    for source in ["notepad.jsonl", "data.parquet", "zstd.PARQUET", "excel.csv", "owner/name"] {
        let origin = source.replace("owner/name", "owner/name@c0ffee");
        let dataset = plan(&bench, source, "").exits(0).result()["dataset"].clone();
        assert_eq!(dataset, json!({"origin": origin, "size": 2, "sha256": expected}));
    }
    assert_eq!(
        plan(&bench, "owner/versioned", "").exits(0).result()["dataset"]["sha256"],
        expected
    );
    bench.bench("run --dry-run --suite swe-pro --out run").fails(1, "SWE-bench_Pro@7ab5114912ba");
    plan(&bench, "owner/other", "").fails(1, "404");
    assert!(!bench.has("run"));
}

/// A header row and two records, as a spreadsheet's cells.
fn sheet() -> Vec<Vec<String>> {
    let cell = |value: &Value| value.as_str().map_or(value.to_string(), Into::into);
    let row = |id| record(id).as_object().unwrap().values().map(cell).collect();
    vec![record("a").as_object().unwrap().keys().cloned().collect(), row("a"), row("b")]
}

/// Writes `rows` as a spreadsheet exports CSV: every cell quoted, with CRLF line endings.
fn export(rows: &[Vec<String>], separator: &str) -> String {
    let quoted = |cell: &String| format!("\"{}\"", cell.replace('"', "\"\""));
    rows.iter().map(|row| Vec::from_iter(row.iter().map(quoted)).join(separator) + "\r\n").collect()
}

#[test]
fn a_spreadsheets_export_is_the_same_dataset_or_is_refused_with_the_cause() {
    let bench = Bench::of(["a", "b"]);
    let edited = |edit: fn(usize, &mut Vec<String>)| {
        let mut rows = sheet();
        rows.iter_mut().enumerate().for_each(|(number, row)| edit(number, row));
        export(&rows, ",")
    };
    let read = |csv: String| {
        bench.write("sheet.csv", csv);
        plan(&bench, "sheet.csv", "")
    };
    let expected = plan(&bench, "data.jsonl", "").exits(0).result()["dataset"]["sha256"].clone();

    for csv in [
        format!("\u{feff};;\r\n{}  \r\n;;;\r\n", export(&sheet(), ";")),
        export(&sheet(), "\t"),
        edited(|number, row| row.insert(0, ["", "0", "1"][number].into())),
        edited(|number, row| match number {
            0 => row.iter_mut().for_each(|name| *name = format!(" {} ", name.to_uppercase())),
            _ => row
                .iter_mut()
                .filter(|it| ["a", "easy"].contains(&&***it))
                .for_each(|it| *it += " "),
        }),
    ] {
        assert_eq!(read(csv.clone()).exits(0).result()["dataset"]["sha256"], expected, "{csv}");
    }
    for (csv, problem) in [
        (format!("My tasks\r\n{}", export(&sheet(), ",")), "15 cells, and the first row 1"),
        (edited(|_, row| row.push(row[0].clone())), "has the column `FAIL_TO_PASS` twice"),
        (
            edited(|number, row| {
                row.push(["notes".into(), "é".repeat(32_767)][number % 2].clone())
            }),
            "record 1: a spreadsheet has cut its `notes`",
        ),
    ] {
        read(csv).fails(2, problem);
    }
}

#[test]
fn a_list_of_instances_is_taken_as_a_file_holds_it() {
    let bench = Bench::of(["shop-1", "shop-2", "shop-3", "twin", "Twin"]);
    let named = |list: &str| {
        let mut command =
            bench.command("run --dry-run --suite swe-verified --dataset data.jsonl --out run");
        Ran::of(command.args(["--instance", list]))
    };

    let ran = named("\u{feff}SHOP-3\r\n\r\n\"shop-1\", Twin;\r\n");

    assert_eq!(ran.exits(0).result()["instances"], json!(["Twin", "shop-1", "shop-3"]));
    named("TWIN").fails(2, "has no instance TWIN");
    named("\r\n").fails(2, "names no id");
}

#[test]
fn a_subset_is_stratified_and_always_the_same() {
    let strata = [
        ("a/big", "easy", 50),
        ("a/big", "hard", 30),
        ("b/small", "easy", 15),
        ("c/tiny", "hard", 5),
    ];
    let mut records = Vec::new();
    for (stratum, (repo, difficulty, count)) in strata.into_iter().enumerate() {
        for number in 0..count {
            records.push(record(&format!("{stratum}-{number}")));
            let last = records.last_mut().unwrap();
            (last["repo"], last["difficulty"]) = (repo.into(), difficulty.into());
        }
    }
    let subset = |records: &[Value], size: usize| {
        let ran = plan(&Bench::with(records.to_vec()), "data.jsonl", &format!("--subset {size}"));
        serde_json::from_value::<Vec<String>>(ran.exits(0).result()["instances"].clone()).unwrap()
    };

    let (twenty, seven) = (subset(&records, 20), subset(&records, 7));
    fastrand::Rng::with_seed(1).shuffle(&mut records);

    assert_eq!(
        ['0', '1', '2', '3'].map(|it| twenty.iter().filter(|id| id.starts_with(it)).count()),
        [10, 6, 3, 1]
    );
    assert_eq!(subset(&records, 20), twenty);
    // A later release must pick the same instances, or earlier bundles would no longer validate.
    assert_eq!(seven, ["0-2", "0-31", "0-7", "1-10", "1-24", "1-3", "2-1"]);
}

#[test]
fn bad_records_are_named_before_anything_is_stored() {
    let with = |column: &str, value: Value| {
        let mut record = record("b");
        record[column] = value;
        record.to_string()
    };
    let bench = Bench::of(["a"]);
    for (line, problem) in [
        ("{".into(), "record 2: EOF"),
        ("[]".into(), "record 2: it is not an object"),
        (record("a").to_string(), "has a twice"),
        (record("../up").to_string(), "the id \"../up\" is not made of"),
        (
            record("b").to_string().replace("eval_script", "script"),
            "it has no column `eval_script`",
        ),
        (with("problem_statement", Value::Null), "its `problem_statement` is empty"),
        (with("image", "--privileged".into()), "is not an image's name"),
        (with("base_commit", "--help".into()), "is not a commit's id"),
        (with("PASS_TO_PASS", "['a' 'b']".into()), "its `PASS_TO_PASS` is not a list in JSON"),
        (with("eval_script", "#!/bin/bash\r\ncheck\r\n".into()), "has Windows line endings"),
    ] {
        bench.write("bad.jsonl", format!("{}\n{line}\n", record("a")));
        plan(&bench, "bad.jsonl", "").fails(2, problem);
    }
    bench.sh("touch empty.csv data.xlsx; cp data.jsonl text.parquet");
    for (dataset, flags, problem) in [
        ("empty.csv", "", "has no records"),
        ("data.xlsx", "", "ends in none of"),
        ("text.parquet", "", "text.parquet cannot be read"),
        ("folder/missing.jsonl", "", "No such file"),
        ("data.jsonl", "--subset 2", "more than the dataset's 1"),
        ("data.jsonl", "--instance z", "has no instance z"),
    ] {
        plan(&bench, dataset, flags).fails(2, problem);
    }
}
