"""Tests of the parts that run no tool: `python3 -m unittest discover tools/benchmark`."""

import tempfile
import unittest
from pathlib import Path

import growth
import quality
import synthetic
import table
from commands import Failure
from programs import RustProgram
from reports import Counts, function_counts, pass_seconds
from shapes import SHAPES
from store import Store
from timing import Pair, in_turn

LLC_TIMERS = """\
                          Pass execution timing report
  Total Execution Time: 9.0000 seconds (9.5000 wall clock)

   ---User Time---   --User+System--   ---Wall Time---  --- Name ---
   7.0000 ( 77.8%)   7.0000 ( 77.8%)   8.0000 ( 84.2%)  MIR Printing Pass
   0.9000 ( 10.0%)   0.9000 ( 10.0%)   1.0000 ( 10.5%)  Greedy Register Allocator
   0.2000 (  2.2%)   0.2000 (  2.2%)   0.2500 (  2.6%)  Live Interval Analysis
   0.2000 (  2.2%)   0.2000 (  2.2%)   0.2500 (  2.6%)  Free MachineFunction
   9.0000 (100.0%)   9.0000 (100.0%)   9.5000 (100.0%)  Total

                              Register Allocation
   0.5000 (100.0%)   0.5000 (100.0%)   0.5000 (100.0%)  Evict
   0.5000 (100.0%)   0.5000 (100.0%)   0.5000 (100.0%)  Total
"""
RAC_TIMERS = """\
                         Pass execution timing report
   ---Wall Time---  --- Name ---
   0.5000 ( 80.0%)  Greedy Register Allocator
   0.1250 ( 20.0%)  Virtual Register Rewriter
   0.6250 (100.0%)  Total
"""
PROFILE = """\
cmd: ./a
events: Ir I1mr Dr D1mr Dw
fl=a.c
fn=main
1 10 1 3 1 2
2 5
fn=work
7 100 1 20 1 10
fl=a.h
fn=main
3 1 0 1 0 0
summary: 116 2 24 2 12
"""


class Reports(unittest.TestCase):
    def test_only_wall_time_of_passes_and_analyses_counts(self) -> None:
        self.assertEqual(pass_seconds(LLC_TIMERS), 1.25)
        self.assertEqual(pass_seconds(RAC_TIMERS), 0.625)

    def test_counts_of_a_function_add_up_over_lines_and_files(self) -> None:
        self.assertEqual(function_counts(PROFILE), {"main": Counts(16, 6), "work": Counts(100, 30)})

    def test_a_report_without_figures_is_no_zero(self) -> None:
        self.assertRaises(Failure, pass_seconds, "")
        self.assertRaises(Failure, pass_seconds, LLC_TIMERS.replace("Pass execution", "Other"))
        self.assertRaises(Failure, function_counts, "events: Ir\nfn=main\n1 10\n")


class Tables(unittest.TestCase):
    def test_units(self) -> None:
        self.assertEqual([table.duration(time) for time in (0.00123, 0.25, 12.3)], ["1.2 ms", "250 ms", "12 s"])

    def test_losses_are_bold(self) -> None:
        self.assertEqual([table.lead(ratio) for ratio in (0.5, 26.4)], ["**0.50x**", "26x"])
        self.assertEqual([table.share(ratio) for ratio in (0.97, 1.0004, 1.006)], ["0.970", "1.000", "**1.006**"])

    def test_steep_growth_is_bold(self) -> None:
        self.assertEqual([growth.cell(0.1, time) for time in (1.2, 3)], ["12x, 1.2 s", "**30x**, 3.0 s"])

    def test_a_bar_stays_in_its_cell(self) -> None:
        self.assertEqual(table.markdown(["a"], [["b|c"]]), "| a |\n| --- |\n| b\\|c |")

    def test_means_are_geometric_and_held_out_programs_have_their_own(self) -> None:
        def program(instructions: int, accesses: int) -> dict[str, quality.Comparison]:
            return {"greedy": quality.Comparison({"f": Counts(instructions, accesses)}, {"f": Counts(100, 100)})}

        results: quality.Results = {
            RustProgram("a", held_out=False): program(800, 100),
            RustProgram("b"): program(50, 25),
            RustProgram("c"): program(200, 50),
        }
        self.assertEqual(
            quality.summary(results, ["greedy"]).splitlines()[2:],
            [
                "| a | **8.000** / 1.000 |",
                "| b (held out) | 0.500 / 0.250 |",
                "| c (held out) | **2.000** / 0.500 |",
                "| geometric mean, held out | 1.000 / 0.354 |",
                "| geometric mean | **2.000** / 0.500 |",
            ],
        )

    def test_losing_functions_are_ranked_by_their_share_of_the_run(self) -> None:
        theirs = {"wins": Counts(500, 50), "slower": Counts(400, 40), "spills": Counts(100, 10)}
        ours = {"wins": Counts(400, 40), "slower": Counts(420, 40), "spills": Counts(100, 15)}
        self.assertEqual(
            list(quality.losses(quality.Comparison(ours, theirs), 3)),
            [["`spills`", "+0.00%", "+5.00%"], ["`slower`", "+2.00%", "+0.00%"]],
        )


class Method(unittest.TestCase):
    def test_sides_take_turns_and_the_ratio_is_that_of_the_medians(self) -> None:
        costs = iter([1.0, 10.0, 4.0, 8.0, 2.0, 40.0])
        pair = in_turn(lambda _: next(costs), ["rac"], ["llc"], rounds=3)
        self.assertEqual((pair, pair.lead), (Pair(ours=2.0, theirs=10.0), 5.0))

    def test_a_shape_grows_by_its_factor(self) -> None:
        for shape in SHAPES:
            short, long = (shape.function(factor).count("\n") for factor in (1, 2))
            self.assertAlmostEqual(long / short, 2, delta=0.05, msg=shape.name)

    def test_checks_capture_a_register_once(self) -> None:
        self.assertEqual(
            "".join(synthetic.checks("f", "  bb.0:\n\n    %1:gr32 = COPY %10\n    JMP %bb.1, %1\n")),
            "# CHECK-LABEL: name: f\n"
            "# CHECK: bb.0:\n"
            "# CHECK: [[R1:%[0-9]+]]:gr32 = COPY [[R10:%[0-9]+]]\n"
            "# CHECK-NEXT: JMP %bb.1, [[R1]]\n",
        )

    def test_the_cache_follows_contents_and_keeps_no_half_file(self) -> None:
        def fail(out: Path) -> None:
            out.write_text("half")
            raise Failure

        with tempfile.TemporaryDirectory() as folder:
            store, source = Store(Path(folder)), Path(folder, "source")
            source.write_text("one")
            self.assertRaises(Failure, store.file, "out", [source], fail)
            self.assertEqual(store.file("out", [source], lambda out: out.write_text("1")).read_text(), "1")
            self.assertEqual(store.file("out", [source], fail).read_text(), "1")
            source.write_text("two")
            self.assertEqual(store.file("out", [source], lambda out: out.write_text("2")).read_text(), "2")


if __name__ == "__main__":
    unittest.main()
