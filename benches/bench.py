#!/usr/bin/env python3
"""Measures foxaudit on any checkouts and prints Markdown tables.

  peer    CPU time and peak memory beside ast-grep (pip install ast-grep-cli), for the tree and for one file
  scale   ten times the input: copies of a checkout, launches in one function, callers of one helper
  server  the time from a one-line edit to the language server's answer

Every figure is a median. Needs Linux or macOS, which report what a child process has used.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter, namedtuple
from pathlib import Path
from statistics import median

import generated
from editor import Editor

HERE = Path(__file__).resolve().parent
MAXRSS_PER_MB = 1e6 if sys.platform == "darwin" else 1e6 / 1024
EDITED_LINES = 20
EDITS = {
    "a statement": (r"^(\s+(let|const|int|float) .* = .*;)$", r"\1 edited(1);"),
    "a parameter's or a field's type": (
        r"(?<=: )(i32|u32|usize|f32)(?=[,)])|\b(int|size_t|float)(?= \w+[,)])",
        lambda old: "f64" if old[1] else "double",
    ),
}
# Seconds for the audit of the whole project that follows an opening.
SETTLING = 3

Cost = namedtuple("Cost", "cpu wall megabytes")


def cost_of(command, folder):
    start = time.perf_counter()
    child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode not in (0, 1):
        sys.exit(f"`{' '.join(map(str, command))}` ended with status {child.returncode} in {folder}")
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / MAXRSS_PER_MB)


def costs_of(jobs, runs):
    """The jobs take turns, so that a busy spell of the machine falls on all alike."""
    rounds = [[cost_of(*job) for job in jobs] for _ in range(runs)]
    return [Cost(*map(median, zip(*samples))) for samples in zip(*rounds)]


def audit(args, folder, path="."):
    return [args.binary, path, "--root", "."], folder


def busiest_files(args, checkout):
    """The CUDA file that Rust refers to most, and the Rust file that does so most; or else the one from --file."""
    if args.file:
        return [args.file]
    # A child's peak memory starts from its parent's, so the map is reduced while it is read.
    command = [args.binary, "map", "--root", ".", "--format", "json", "--quiet"]
    with subprocess.Popen(command, cwd=checkout, stdout=subprocess.PIPE, text=True) as child:
        lines = (line.strip().rstrip(",") for line in child.stdout or ())
        paths = Counter(json.loads(line.partition(":")[2]) for line in lines if line.startswith('"path":'))
    ranked = [path for path, _ in paths.most_common()]
    files = [path for suffix in (".cu", ".rs") for path in [p for p in ranked if p.endswith(suffix)][:1]]
    return files or sys.exit(f"{checkout} has no kernel or launch; name a file with --file")


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def peer(args):
    ast_grep = shutil.which("ast-grep") or sys.exit("ast-grep is not on PATH: pip install ast-grep-cli")
    heading("Checkout", "Run", "CPU", "Of ast-grep's", "Wall", "Peak memory")
    for checkout in args.checkouts:
        jobs = {
            "ast-grep": ([ast_grep, "scan", "--config", HERE / "sgconfig.yml", "."], checkout),
            "foxaudit": audit(args, checkout),
            **{f"foxaudit `{file}`": audit(args, checkout, file) for file in busiest_files(args, checkout)},
        }
        costs = costs_of(jobs.values(), args.runs)
        for name, (cpu, wall, megabytes) in zip(jobs, costs):
            row(
                checkout.name, name, f"{cpu:.3f} s", f"{cpu / costs[0].cpu:.3f}", f"{wall:.3f} s", f"{megabytes:.0f} MB"
            )


def copies_of(checkout):
    def write(folder, count):
        for index in range(count):
            leave_out = shutil.ignore_patterns(".git", "target")
            shutil.copytree(checkout, folder / f"copy{index}", symlinks=True, ignore=leave_out)

    return write


def scale(args):
    heading("Input", "Size", "CPU", "Growth", "Peak memory", "Growth", "Launches checked")
    inputs = [(f"copies of {checkout.name}", 1, copies_of(checkout)) for checkout in args.checkouts]
    inputs += [("launches in one function", 500, generated.launches), ("callers of one helper", 500, generated.callers)]
    for name, count, write in inputs:
        with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
            write(Path(small), count)
            write(Path(large), 10 * count)
            one, ten = costs_of([audit(args, small), audit(args, large)], args.runs)
            row(
                name,
                f"{count} → {10 * count}",
                f"{one.cpu:.3f} → {ten.cpu:.3f} s",
                f"{ten.cpu / one.cpu:.1f}",
                f"{one.megabytes:.0f} → {ten.megabytes:.0f} MB",
                f"{ten.megabytes / one.megabytes:.1f}",
                f"{launches_checked(args, small)} → {launches_checked(args, large)}",
            )


def launches_checked(args, folder):
    """Shows that the larger input was not made cheap by giving up on it."""
    command = [args.binary, "--root", ".", "--select", "launch-abi"]
    notes = subprocess.run(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False
    ).stderr
    return notes.rpartition("note: checked ")[2].split()[0]


def server(args):
    heading("Checkout", "Edited file", "Opening", "Edit", "Median", "Slowest")
    for checkout in args.checkouts:
        for file in busiest_files(args, checkout):
            with Editor(args.binary, checkout) as editor:
                opening = editor.open(file)
                time.sleep(SETTLING)
                for name, (pattern, replacement) in EDITS.items():
                    if seconds := edit_and_undo(editor, pattern, replacement):
                        first, typical, slowest = (
                            f"{1000 * it:.0f} ms" for it in (opening, median(seconds), max(seconds))
                        )
                        row(checkout.name, f"`{file}`", first, name, typical, slowest)


def edit_and_undo(editor, pattern, replacement):
    """Times both, on lines that are spread over the file."""
    places = [(index, line) for index, line in enumerate(editor.lines) if re.search(pattern, line)]
    chosen = [places[turn * len(places) // EDITED_LINES] for turn in range(EDITED_LINES) if places]
    return [
        editor.set_line(index, text)
        for index, line in chosen
        for text in (re.sub(pattern, replacement, line, count=1), line)
    ]


def main():
    parts = {part.__name__: part for part in (peer, scale, server)}
    absolute = lambda path: Path(os.path.abspath(path))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkouts", nargs="+", type=absolute, metavar="CHECKOUT")
    parser.add_argument("--only", choices=parts, action="append", help="run this part; may be repeated")
    parser.add_argument("--file", help="the one file, from the checkout (default: the busiest .cu and .rs)")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--binary", type=absolute, default=HERE.parent / "target/release/foxaudit")
    args = parser.parse_args()
    if not args.binary.is_file():
        sys.exit(f"{args.binary} does not exist: run `cargo build --release`, or give --binary")
    for name in args.only or parts:
        parts[name](args)


if __name__ == "__main__":
    main()
