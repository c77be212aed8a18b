"""Has the gate judge real models' patches, and prints its verdicts beside the published results."""

from tasks import command_line, prepare, records


def main() -> None:
    args = command_line(__doc__).parse_args()
    patches = records(args.data / "patches.jsonl")
    print("| Task | Model | Published | Gate | Blockers |\n|---|---|---|---|---|")
    for task in prepare(args):
        for record in (record for record in patches if record["instance_id"] == task.name):
            file = task.folder / "model.patch"
            file.write_text(record["model_patch"])
            result = task.run("gate", "--patch", str(file), "--check", task.check, "--proof", "optional")
            published = "resolved" if record["resolved"] else "unresolved"
            verdict = {0: "accepted", 3: "rejected"}.get(result.exit, "error")
            reason = result.last.get("reason") or result.last["message"]
            blockers = "; ".join(result.last.get("blockers", []))
            print(f"| {task.name} | {record['model']} | {published} | {verdict}: {reason} | {blockers} |", flush=True)


if __name__ == "__main__":
    main()
