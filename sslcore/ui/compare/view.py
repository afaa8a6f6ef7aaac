"""A comparison or a race, live or saved."""

import streamlit as st

from sslcore.figures.studies import study_figures
from sslcore.reporting import table_as_csv
from sslcore.reporting.subject import Subject
from sslcore.studies.planning import resume_study, study_is_outdated
from sslcore.studies.race import Race
from sslcore.studies.records import Record, Result
from sslcore.studies.study import Study
from sslcore.studies.verdicts import Table, findings, savings_table, summary_table
from sslcore.ui import view_state
from sslcore.ui.choosing import saved_select, say_missing
from sslcore.ui.compare.controls import start, view_study
from sslcore.ui.compare.maps import linked_maps
from sslcore.ui.exporting import report_download
from sslcore.ui.library import library
from sslcore.ui.notices import action
from sslcore.ui.plot import plot
from sslcore.ui.saved import as_named_today, load_run
from sslcore.ui.text import duration, mistakes_shown, plain
from sslcore.wording import counted, resting_on
from sslcore.workspace.project import Project

POLL_SECONDS = 1.0
CHARTS, MAPS, TABLES = "Charts", "Maps", "Tables"


def show_studies(project: Project, kind: str, records: dict[str, Record]) -> None:
    if not (name := view_state.get("study")):
        _welcome(kind == Race.kind)
    elif name not in records:
        say_missing("race" if kind == Race.kind else "comparison", name, lambda: view_study(None))
    else:
        is_live = name in library().scheduler.studies
        st.fragment(_study_view, run_every=POLL_SECONDS if is_live else None)(project, records, name, is_live)


def _welcome(is_race: bool) -> None:
    st.subheader("Which images are worth labelling?" if is_race else "Which method, at how many labels?", anchor=False)
    st.markdown(
        "Each strategy starts from no labels and asks for them in rounds; the known labels answer. You get its "
        "accuracy against random picks and the labels that it saves, with and without the unlabelled images."
        if is_race
        else "Every method gets the same labels, network and steps, and so does a baseline that ignores the unlabelled "
        "images. You get a verdict with error bars, and maps of where the methods disagree.",
        width=720,
    )


@mistakes_shown()
def _study_view(project: Project, records: dict[str, Record], name: str, was_live: bool) -> None:
    record, study = records[name], library().scheduler.studies.get(name)
    if (study is not None) != was_live:
        st.rerun()
    results, is_race = record.results(), record.kind == Race.kind
    classes = _classes_today(project, record, results)
    verdict, *remarks = findings(results, is_race, classes)
    _status_bar(project, records, record, study)
    with st.container():
        if failure := library().scheduler.failures.get(name):
            st.error(plain(failure), icon=":material/error:")
        if study_is_outdated(record, project):
            words = "The labels or images have changed since this study began. Start would use them as they are now."
            st.info(words, icon=":material/history:")
        for error in dict.fromkeys(f"{each.name} failed. {each.error}" for each in results if each.error):
            st.warning(plain(error), icon=":material/warning:")
    if not any(each.accuracy is not None for each in results):
        return
    with st.container(border=True, key="verdict"):
        st.markdown(f"#### {'So far: ' * was_live}{plain(verdict)}", anchors=False)
        if record.test_size is not None:
            remarks.append(f"Scored on {counted(record.test_size, 'test image')}.")
        remarks.append("Intervals are 95%, over seeds.")
        st.caption(plain(" ".join([*remarks, resting_on(record.backbone)])))
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        views = [CHARTS, TABLES] if is_race else [CHARTS, MAPS, TABLES]
        view = view_state.segmented_control("Show", views, "view", CHARTS, label_visibility="collapsed")
        report_download(lambda: Subject.of_study(record), f"{project.name}-{record.id}")
    if view == MAPS:
        linked_maps(project, record, results, classes)
    elif view == TABLES:
        _table(record, "results", summary_table(results, is_race, classes))
        _table(record, "labels saved", savings_table(results) if is_race else [])
        st.code(record.command, "bash", wrap_lines=True)
    else:
        _charts(results, classes, is_race)


def _classes_today(project: Project, record: Record, results: list[Result]) -> list[str]:
    """By way of one of its runs. A race has none, and keeps the names that it had."""
    runs = (each.run for each in results if each.run and (project.workspace.runs / each.run).exists())
    return as_named_today(load_run(run), project).classes if (run := next(runs, None)) else record.classes


def _status_bar(project: Project, records: dict[str, Record], record: Record, study: Study | None) -> None:
    done, total = sum(map(record.is_done, record.cells)), len(record.cells)
    left, right = st.columns([5, 3], gap="medium", vertical_alignment="center")
    with left, st.container(horizontal=True, vertical_alignment="center"):
        if study and (ahead := library().scheduler.waiting_for(record.id)):
            st.container().progress(done / total, plain(f"Waiting for {ahead}"))
        elif study:
            activity, words = study.cell_clock.activity, [f"{done:,} of {counted(total, 'cell')}"]
            words += [activity.name.lower() + f" {activity.done / activity.total:.0%}" * (activity.total > 1)]
            st.container().progress(done / total, " · ".join([*words, f"{duration(study.expected_seconds())} left"]))
        elif done < total:
            st.markdown(f"**Unfinished:** {done:,} of {counted(total, 'cell')} done", width="stretch")
            st.button("Carry on", icon=":material/play_arrow:", on_click=_carry_on, args=(project, record))
        else:
            st.markdown(f"**Finished:** {counted(total, 'cell')}")
        if study:
            stop = library().scheduler.stop
            st.button("Stop", icon=":material/stop:", on_click=stop, args=(study,), disabled=study.is_stopping)
    with right:
        saved_select("study", {name: _describe(each) for name, each in records.items()}, record.id, view_study)


def _describe(record: Record) -> str:
    parts: list[str] = []
    for name, value in filter(lambda pair: pair[1], record.request.items()):
        shown = ", ".join(map(str, value)) if isinstance(value, list) else value
        parts.append(f"{name.replace('_', ' ')} {shown}" if parts else shown)
    return " · ".join(parts)


def _carry_on(project: Project, record: Record) -> None:
    with action():
        start(resume_study(project, record))


def _charts(results: list[Result], classes: list[str], is_race: bool) -> None:
    figures = list(study_figures(results, classes, is_race).items())
    for row, height in ((figures[:2], "clamp(290px, 100vh - 490px, 480px)"), (figures[2:], "280px")):
        columns = st.columns(len(row), gap="large") if row else []
        for column, (title, figure) in zip(columns, row, strict=True):
            with column:
                st.markdown(f"**{title}**")
                figure["layout"]["showlegend"] = title in dict(figures[:2])  # the first row's legends serve for all
                plot(figure, title, height)


def _table(record: Record, name: str, rows: Table) -> None:
    if rows:
        st.dataframe(rows, hide_index=True, height="content", placeholder="–")
        st.download_button(
            f"Download the {name} as CSV", table_as_csv(rows), f"{record.id}-{name}.csv", on_click="ignore"
        )
