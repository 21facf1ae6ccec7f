"""`marl report`."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from marl import files
from marl.errors import notice
from marl.evaluation.settings import Watcher, unwatched
from marl.reports import comparison, conditions, curves, data, figures, matches, plots, privacy
from marl.reports.effective import with_defaults
from marl.reports.final_scores import rescored
from marl.reports.folder import Folder
from marl.reports.page import MARK, Chapter, page
from marl.reports.runs import FINAL_EPISODES, Run, places_in, read_runs
from marl.reports.settings import ReportSettings
from marl.reports.study import Study, Task, choose_metric, sort_runs, told_apart
from marl.reports.tables import rows
from marl.reports.templating import render

DEFAULT_FILE = "report.html"
TABLES = ("scores.md", "scores.tex")
LONGEST_FILE_NAME = 100


def report(settings: ReportSettings, watch: Watcher = unwatched) -> dict[str, Any]:
    """Writes the page and the other files that are asked for. Returns the page's numbers."""
    html, output = files.split_output(settings.output, "html", settings.html, DEFAULT_FILE, MARK)
    wanted = {"csv": settings.csv, "curves": settings.curves, "marl_eval": settings.marl_eval}
    paths = {key: files.output_path(text, key) for key, text in wanted.items() if text is not None}
    paths, folder = {"html": html} | paths, _folder(settings, html)
    study = _study(settings, watch)
    for note in study.notes:
        notice(note)
    others = plots.chosen(study, settings.metrics)
    chapters = [_chapter(study, task, others, settings, watch) for task in study.tasks]
    replays = {} if folder is None else _replays(chapters, settings, watch)
    overall = comparison.over_tasks(study, settings.seed)

    scores, changed = data.for_marl_eval(study)
    if changed and "marl_eval" in paths:
        notice(changed)
    texts = {"csv": data.as_csv(study), "marl_eval": json.dumps(scores, indent=1) + "\n"}
    texts["curves"] = curves.as_curves(study)
    compared = {chapter.task.name: chapter.compared for chapter in chapters}
    compared |= {} if overall is None else {"All tasks, normalised": overall}
    cells = [rows(task, one) for task, one in compared.items()]
    table = {name: render(name, tasks=cells) for name in TABLES}
    overall_plots = {} if overall is None else plots.over_tasks(study, overall)
    texts["html"] = page(
        study,
        settings.title,
        chapters=chapters,
        overall=overall,
        overall_plots=overall_plots,
        attachments=table | {"metrics.csv": texts["csv"], "marl_eval.json": texts["marl_eval"]},
        remark=changed,
        replays={key: _link(html, folder, name) for key, (name, _) in replays.items()},
    )
    parts = [("overall", overall_plots), *((one.task.name, one.plots) for one in chapters)]
    drawings = {
        f"{part} {name}": own[name] for part, own in parts for name in own if name != "curves"
    }
    beside = {} if folder is None or not drawings else _contents(table, drawings, watch)
    beside |= dict(replays.values())
    if folder is not None:
        folder.require_free(beside)
    for key, path in paths.items():
        with files.replacing(path) as draft:
            draft.write_bytes(texts[key].encode())
    if folder is not None and (beside or folder.path.exists()):
        folder.fill(beside)
        paths["folder"] = folder.path
    result = {
        "files": paths,
        "metric": study.metric,
        "mode": study.mode,
        "runs": [
            {"name": run.name, "path": run.path, "task": task.name, "method": method}
            | {"env_steps": run.env_steps, "score": run.score(study.metric)}
            | {"logged_score": run.last(study.metric), "final_episodes": run.last(FINAL_EPISODES)}
            | {"diverged": run.diverged, **run.conditions}
            for task in study.tasks
            for run, method in task.runs.items()
        ],
        "tasks": {c.task.name: c.compared | {"cross_play": c.matches.cross_play} for c in chapters},
        "overall": overall,
        "notes": study.notes + [note for c in chapters for note in c.matches.notes],
    }
    if output is not None:
        files.write_json(output, result)
    return result


def _folder(settings: ReportSettings, html: Path) -> Folder | None:
    if isinstance(settings.folder, str):
        path = Path(settings.folder).expanduser()
    elif settings.folder and not files.is_stream(html):
        path = html.with_name(f"{html.stem}_files")
        files.require_no_way_out(path.parent, [path])
    else:
        return None
    beside_a_page = settings.folder is True and html.is_file() and MARK in html.read_bytes()
    folder = Folder(path, beside_a_page)
    folder.require_free(TABLES)
    return folder


def _study(settings: ReportSettings, watch: Watcher) -> Study:
    runs, notes = with_defaults(_read(settings.runs), settings.trust)
    metric = choose_metric(runs, settings.metric)
    runs = [conditions.measured_by(run, metric, settings.trust) for run in runs]
    runs = privacy.without_paths(runs)
    scored, unscored = rescored(sort_runs(runs, settings.metric, settings.mode), settings, watch)
    study = sort_runs([scored.get(run, run) for run in runs], settings.metric, settings.mode)
    study.notes[:] = map(files.without_folders, [*study.notes, *notes, *unscored])
    return study


def _read(given: Any) -> list[Run]:
    places = places_in(given)
    stored = [run for one in places if curves.is_curves(one) for run in curves.read_curves(one)]
    return read_runs([place for place in places if not curves.is_curves(place)]) + stored


def _chapter(
    study: Study, task: Task, others: list[str] | None, settings: ReportSettings, watch: Watcher
) -> Chapter:
    compared = comparison.on_task(study, task, settings.seed)
    by_name = {method.name: method for method in task.methods}
    ranked = [by_name[method["name"]] for method in compared["methods"]]
    played = matches.play(ranked if settings.cross_play or settings.clip else [], settings, watch)
    played.notes[:] = map(files.without_folders, played.notes)
    for note in played.notes:
        notice(note)
    drawn = plots.of_task(study, ranked, compared, played.cross_play, others)
    return Chapter(task, compared, ranked, played, drawn)


def _replays(
    chapters: Sequence[Chapter], settings: ReportSettings, watch: Watcher
) -> dict[tuple[str, str], tuple[str, bytes]]:
    """By task and method, the name of a replay's file and its content."""
    pages: dict[tuple[str, str], bytes] = {}
    for chapter in chapters:
        made, notes = matches.replays(chapter.ranked, settings, watch)
        pages |= {(chapter.task.name, method): content for method, content in made.items()}
        chapter.matches.notes += notes
        for note in notes:
            notice(note)
    stems = told_apart([_stem(" ".join(key))[-LONGEST_FILE_NAME:] for key in pages])
    names = (f"replay_{_stem(stem)}.html" for stem in stems)
    return {key: (name, pages[key]) for key, name in zip(pages, names, strict=True)}


def _link(html: Path, folder: Folder | None, name: str) -> tuple[str | None, str]:
    """The way to a folder that is not under the page's would name the user's other folders."""
    assert folder is not None
    start, target = html.resolve().parent, folder.path.resolve() / name
    near = target.is_relative_to(start)
    return quote(target.relative_to(start).as_posix()) if near else None, name


def _contents(texts: Mapping[str, str], drawings: plots.Plots, watch: Watcher) -> dict[str, bytes]:
    contents = {name: text.encode() for name, text in texts.items()}
    # LaTeX takes any file name of these characters.
    stems = told_apart([_stem(name)[-LONGEST_FILE_NAME:] for name in drawings])
    for done, (stem, draw) in enumerate(zip(stems, drawings.values(), strict=True)):
        watch(done, len(stems), "Plots saved")
        contents[f"{_stem(stem)}.pdf"] = figures.pdf(draw())
    return contents


def _stem(name: str) -> str:
    return re.sub("[^a-z0-9-]+", "_", name.lower()).strip("_-")
