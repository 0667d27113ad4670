"""`profile --html` and `--compare`."""

import json
from pathlib import Path

import pytest

import ecs_physics as ep
from ecs_physics.cli import main
from tests.render.looking import MARKUP, table


def show(page, text=None):
    if text is not None:
        Path("report.html").write_text(text, encoding="utf-8")
    page.goto(Path("report.html").resolve().as_uri())
    page.locator("#systems tr").first.wait_for()


def printed(capsys, line):
    assert main(line.split()) == 0
    return capsys.readouterr().out


def test_the_report_finds_the_slow_steps_and_their_cause(page, clock):
    def hiccup(world):
        clock.nanoseconds += {6: 9_000_000, 30: 4_000_000}.get(world.step_count, 0)

    world = ep.load_scene("bounce")
    world.scheduler.add(hiccup, name=MARKUP)
    world.step(40)
    show(page, world.profile.to_html(MARKUP))
    assert page.locator("h1").text_content() == MARKUP
    assert [row[:5] for row in table(page, "slowest")[1:3]] == [
        ["7", "9.000", MARKUP, "9.000", "6"],
        ["31", "4.000", MARKUP, "4.000", "6"],
    ]
    assert [MARKUP, "40", "13.000"] in [row[:3] for row in table(page, "systems")]
    chart = page.locator("#times svg")
    width = chart.bounding_box()["width"]
    chart.hover(position={"x": width * (52 + 908 * 6.5 / 40) / 960, "y": 50})
    assert page.locator("#readout").text_content().startswith("Step 7: 9.000 ms, 6 awake bodies")
    assert page.locator("#counters svg").count() == len(world.profile.counters)


def test_reports_of_no_steps_and_of_more_than_are_kept(page):
    world = ep.World()
    show(page, world.profile.to_html())
    assert page.locator("#history").is_hidden()
    world.step(20_000)
    show(page, world.profile.to_html())
    assert "The charts cover the last 16383" in page.locator("#summary").text_content()


def test_the_command_writes_a_report_with_a_comparison(page, capsys):
    Path("before.json").write_text(printed(capsys, "profile bounce --steps 5 --json"), encoding="utf-16")
    result = json.loads(printed(capsys, "profile lift --steps 9 --json --compare before.json --html report.html"))
    show(page)
    total = result["comparison"]["total"]
    assert table(page, "comparison")[-1][:3] == ["total", f"{total['before'] * 1e3:.3f}", f"{total['now'] * 1e3:.3f}"]
    systems = result["systems"]
    busy = [name for name in systems if systems[name]["calls"] and name not in ("compile", "start-up")]
    assert [row[0] for row in table(page, "systems")[1:]] == sorted(busy, key=lambda name: -systems[name]["total"])
    assert page.locator("#idle").text_content() == f"Idle: {', '.join(n for n in systems if not systems[n]['calls'])}"
    assert f"{total['now'] * 1e3:.3f} ms a step. Once, " in page.locator("#summary").text_content()


def test_comparing_goes_by_time_a_step_without_one_time_costs(capsys):
    systems = {"solver": {"total": 4}, "gone\x1b": {"total": 2}, "compile": {"total": 99}, "start-up": {"total": 9}}
    Path("before.json").write_text(json.dumps({"steps": 2, "systems": systems}))
    result = json.loads(printed(capsys, "profile bounce --steps 5 --json --compare before.json"))
    lines, now = (
        {line.pop("name"): line for line in result["comparison"]["systems"]},
        result["systems"]["solver"]["mean"],
    )
    assert lines["solver"] == pytest.approx({"before": 2, "now": now, "change": now / 2 - 1})
    assert (lines["gone\x1b"]["change"], lines["setup"]["change"], "compile" in lines) == (-1, None, False)
    assert result["comparison"]["total"]["before"] == 3
    text = printed(capsys, "profile bounce --steps 5 --compare before.json")
    assert [r"gone\x1b", "1000.000", "0.000", "-100.0%"] in map(str.split, text.splitlines())
    assert "2 steps before, 5 now" in text


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", "--compare missing", "missing: No such file"),
        ("{", "--compare old.json", "old.json: not valid JSON"),
        ('{"entities": []}', "--compare old.json", "old.json: it is not a profile"),
        ('{"steps": 0, "systems": {}}', "--compare old.json", "old.json: steps: must be"),
        ('{"steps": 1, "systems": {"solver": 3}}', "--compare old.json", "old.json: systems.solver.total: must be"),
        ('{"steps": 1, "systems": {}}', "--compare old.json --html old.json", "is the earlier profile"),
        ("", "--trace out --html ./out", "is the trace"),
        ("", "--trace out --html missing/out.html", "missing/out.html: No such file"),
    ],
)
def test_bad_input_leaves_all_files_alone(content, options, message, capsys, tmp_path):
    Path("old.json").write_text(content)
    assert main(f"profile bounce {options}".split()) == 2
    assert message in capsys.readouterr().err
    assert [file.read_text() for file in tmp_path.iterdir()] == [content]
