from pathlib import Path

from browser import chromium, overflow, visit  # noqa: F401

import marl

NAMES = ("<img src=x onerror=hit=1>", '_$\\frac$ &lt; "日本"')
PROBE = """() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  return {
    hit: window.hit ?? null,
    scripts: document.scripts.length,
    title: document.title,
    headings: all("h3").map((one) => one.textContent),
    cells: all("td").map((one) => one.textContent),
    heatMap: all(".cross_play svg text").map((one) => one.textContent),
    heights: all("figure > svg").map((one) => one.getBoundingClientRect().height),
    images: all("img").map((one) => one.naturalWidth),
    links: all("[src], [href]").map((one) => (one.src || one.getAttribute("href")).slice(0, 5)),
  };
}"""


def test_real_runs_with_awkward_names_make_a_whole_page(report, visit):  # noqa: F811
    tiny = "env=simple_spread env.kwargs.max_cycles=3 algorithm.num_envs=8 stop.env_steps=48"
    for seed, name in enumerate(NAMES):
        words = [*tiny.split(), "evaluation.episodes=2", "resources.threads=1", f"seed={seed}"]
        Path(marl.train([*words, "run_dir=runs/new"]).path).rename(f"runs/{name}")
    title = "</title><script>hit=1</script>"
    result = report("episodes=5", f"title={title}")
    # Without its content policy, so that escaping alone must keep names inert.
    page = visit(Path("report.html"), size={"width": 900, "height": 900}, bypass_csp=True)
    seen = page.evaluate(PROBE)

    assert (seen["hit"], seen["scripts"], seen["title"]) == (None, 0, title)
    assert set(NAMES) <= set(seen["cells"]) and {"seed=0", "seed=1"} <= set(seen["heatMap"])
    assert {"Learning curves", "Final score", "Cross-play", "Clip"} <= set(seen["headings"])
    assert len(seen["heights"]) == 3 and min(seen["heights"]) > 50
    assert seen["images"] == [480] and overflow(page) <= 0
    assert set(seen["links"]) == {"data:", "repor"}, "a link is to neither data nor a replay"
    table = result["tasks"]["simple_spread"]["cross_play"]["table"]
    assert {f"{value:.2f}" for row in table for value in row} <= set(seen["heatMap"])
