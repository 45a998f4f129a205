"""`report.json`, and `report.html` as Chromium shows it."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
import torch
from torch import nn

import torch_ethos
from helpers import Net, draws
from torch_ethos.budget import in_units

NAME = "<img src=x>&amp;'{{é}}</table>"
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--allow-file-access-from-files",
    "--dump-dom",
]
# The report allows no script, so a page around it does the looking.
FRAME = """<meta charset=utf-8><pre id=seen></pre><script>
function look(frame) {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  seen.textContent = JSON.stringify({
    text: Object.fromEntries(all("section").map(section => [section.id, section.innerText])),
    heights: all("rect").map(rect => rect.getBoundingClientRect().height),
    outside: all("script, link, [src], [href]").length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  });
}</script><iframe src=report.html width=400 onload=look(this)></iframe>"""


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.parts = nn.ModuleDict({NAME: nn.Conv2d(3, 8, 3), "last": nn.Conv2d(8, 4, 3)})

    def forward(self, x):
        return torch.sort(self.parts["last"](self.parts[NAME](x).relu())).values


def strict_json(path):
    return json.loads(path.read_text(), parse_constant=pytest.fail)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    program = torch_ethos.compile(Model(), draws((1, 3, 16, 16), count=8), sram_limit="64KiB")
    program.save(folder := tmp_path_factory.mktemp("report"))
    return program, folder


def test_the_json_has_the_programs_facts(saved):
    program, folder = saved
    facts = strict_json(folder / "report.json")
    assert (facts["format"], facts["cycles"], facts["sram_limit"]) == (1, program.report.cycles, 65536)
    assert facts["accuracy"]["sqnr_db"] == program.report.accuracy.sqnr_db
    assert facts["inputs"][0]["shape"] == [1, 3, 16, 16]
    (delegate,) = facts["delegates"]
    assert max(moment["sram"] for moment in delegate["moments"]) == sum(b["size"] for b in delegate["peak"]) > 0


def test_an_exact_program_with_no_delegate_has_a_report(tmp_path):
    torch_ethos.compile(Net(lambda x: torch.sort(x).values), draws((1, 5), count=2)).save(tmp_path)
    accuracy = strict_json(tmp_path / "report.json")["accuracy"]
    assert (accuracy["sqnr_db"], accuracy["outputs"][0]["exact_share"]) == (None, 1)
    assert "<strong>Exact</strong>" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_page_in_a_narrow_browser(saved, tmp_path):
    program, folder = saved
    (folder / "frame.html").write_text(FRAME)
    flags = [*FLAGS, f"--user-data-dir={tmp_path}", *["--no-sandbox"] * (os.geteuid() == 0)]
    dom = subprocess.check_output(["chromium", *flags, (folder / "frame.html").as_uri()], encoding="utf-8", timeout=120)
    seen = json.loads(html.unescape(re.search(r'<pre id="seen">(.*?)</pre>', dom, re.DOTALL)[1]))
    text, report = seen["text"], program.report
    assert (seen["outside"], seen["overflow"]) == (0, 0)
    assert "Fits in 64.0 KiB" in text["fit"] and in_units(report.memory.total) in text["fit"]
    assert f"{report.cycles:,} cycles" in text["speed"]
    assert f"{report.accuracy.sqnr_db:.1f} dB" in text["accuracy"]
    line = f"test_report_page.py:{Model.forward.__code__.co_firstlineno + 1}"
    for section in ("cycles", "sram", "error"):
        assert NAME in text[section] and line in text[section]
    assert program.cpu_ops[0].reason in text["cpu"] and line in text["cpu"]
    assert max(seen["heights"]) > 100
