"""A comparison or a simulation, live or saved."""

import streamlit as st

from sslcore.app import view_state
from sslcore.app.choosing import saved_select, say_missing
from sslcore.app.compare.controls import start, view_study
from sslcore.app.compare.maps import linked_maps
from sslcore.app.exporting import report_download
from sslcore.app.notices import action
from sslcore.app.plot import plot
from sslcore.app.saved import as_named_today, load_run
from sslcore.app.state import app_state
from sslcore.app.text import duration, mistakes_shown, plain
from sslcore.experiments.planning import resume_study, study_is_outdated
from sslcore.experiments.records import Result, StudyRecord
from sslcore.experiments.simulation import Simulation
from sslcore.experiments.study import Study
from sslcore.experiments.verdicts import Table, failures, findings, savings_table, summary_table
from sslcore.viz.report import table_as_csv
from sslcore.viz.report_subject import ReportSubject
from sslcore.viz.studies import study_figures
from sslcore.wording import counted, resting_on
from sslcore.workspace.project import Project

POLL_SECONDS = 1.0
CHARTS, MAPS, TABLES = "Charts", "Maps", "Tables"


def show_studies(project: Project, kind: str, records: dict[str, StudyRecord]) -> None:
    if not (name := view_state.get("study")):
        _welcome(kind == Simulation.kind)
    elif name not in records:
        say_missing("simulation" if kind == Simulation.kind else "comparison", name, lambda: view_study(None))
    else:
        is_live = bool(app_state().scheduler.get(name, Study))
        st.fragment(_study_view, run_every=POLL_SECONDS if is_live else None)(project, records, name, is_live)


def _welcome(is_simulation: bool) -> None:
    st.subheader(
        "Which images are worth labelling?" if is_simulation else "Which method, at how many labels?", anchor=False
    )
    st.markdown(
        "Each strategy starts from no labels and asks for them in rounds; the known labels answer. You get its "
        "accuracy against random picks and the labels that it saves, with and without the unlabelled images."
        if is_simulation
        else "Every method gets the same labels, network and steps, and so does a baseline that ignores the unlabelled "
        "images. You get a verdict with error bars, and maps of where the methods disagree.",
        width=720,
    )


@mistakes_shown()
def _study_view(project: Project, records: dict[str, StudyRecord], name: str, was_live: bool) -> None:
    record, study = records[name], app_state().scheduler.get(name, Study)
    if (study is not None) != was_live:
        st.rerun()
    results, is_simulation = record.results(), record.kind == Simulation.kind
    classes = _classes_today(project, record, results)
    verdict, *remarks = findings(results, is_simulation, classes)
    _status_bar(project, records, record, study)
    with st.container():
        if failure := app_state().scheduler.ended.get(name):
            st.error(plain(failure), icon=":material/error:")
        if study_is_outdated(record, project):
            words = "The labels or images have changed since this study began. Start would use them as they are now."
            st.info(words, icon=":material/history:")
        for error in failures(results):
            st.warning(plain(error), icon=":material/warning:")
    if not any(each.accuracy is not None for each in results):
        return
    with st.container(border=True, key="verdict"):
        st.markdown(f"#### {'So far: ' if was_live else ''}{plain(verdict)}", anchors=False)
        if record.test_size is not None:
            remarks.append(f"Scored on {counted(record.test_size, 'test image')}.")
        remarks.append("Intervals are 95%, over seeds.")
        st.caption(plain(" ".join([*remarks, resting_on(record.backbone)])))
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        views = [CHARTS, TABLES] if is_simulation else [CHARTS, MAPS, TABLES]
        view = view_state.segmented_control("Show", views, "view", CHARTS, label_visibility="collapsed")
        report_download(lambda: ReportSubject.of_study(record), f"{project.name}-{record.id}")
    if view == MAPS:
        linked_maps(project, record, results, classes)
    elif view == TABLES:
        _table(record, "results", summary_table(results, is_simulation, classes))
        _table(record, "labels saved", savings_table(results) if is_simulation else [])
        st.code(record.command, "bash", wrap_lines=True)
    else:
        _charts(results, classes, is_simulation)


def _classes_today(project: Project, record: StudyRecord, results: list[Result]) -> list[str]:
    """By way of one of its runs. A simulation has none, and keeps the names that it had."""
    runs = (each.run for each in results if each.run and (project.workspace.runs / each.run).exists())
    return as_named_today(load_run(run), project).classes if (run := next(runs, None)) else record.classes


def _status_bar(project: Project, records: dict[str, StudyRecord], record: StudyRecord, study: Study | None) -> None:
    done, total = sum(map(record.is_done, record.trials)), len(record.trials)
    left, right = st.columns([5, 3], gap="medium", vertical_alignment="center")
    with left, st.container(horizontal=True, vertical_alignment="center"):
        if study and (ahead := app_state().scheduler.waiting_for(record.id)):
            st.container().progress(done / total, plain(f"Waiting for {ahead}"))
        elif study:
            activity, words = study.trial_tracker.activity, [f"{done:,} of {counted(total, 'trial')}"]
            words += [activity.name.lower() + (f" {activity.done / activity.total:.0%}" if activity.total > 1 else "")]
            st.container().progress(done / total, " · ".join([*words, f"{duration(study.expected_seconds())} left"]))
        elif done < total:
            st.markdown(f"**Unfinished:** {done:,} of {counted(total, 'trial')} done", width="stretch")
            st.button("Carry on", icon=":material/play_arrow:", on_click=_carry_on, args=(project, record))
        else:
            st.markdown(f"**Finished:** {counted(total, 'trial')}")
        if study:
            stop = app_state().scheduler.stop
            st.button("Stop", icon=":material/stop:", on_click=stop, args=(study,), disabled=study.is_stopping)
    with right:
        saved_select("study", {name: _describe(each) for name, each in records.items()}, record.id, view_study)


def _describe(record: StudyRecord) -> str:
    parts: list[str] = []
    for name, value in filter(lambda pair: pair[1], record.request.items()):
        shown = ", ".join(map(str, value)) if isinstance(value, list) else value
        parts.append(f"{name.replace('_', ' ')} {shown}" if parts else shown)
    return " · ".join(parts)


def _carry_on(project: Project, record: StudyRecord) -> None:
    with action():
        start(resume_study(project, record))


def _charts(results: list[Result], classes: list[str], is_simulation: bool) -> None:
    figures = list(study_figures(results, classes, is_simulation).items())
    for row, height in ((figures[:2], "clamp(290px, 100vh - 490px, 480px)"), (figures[2:], "280px")):
        columns = st.columns(len(row), gap="large") if row else []
        for column, (title, figure) in zip(columns, row, strict=True):
            with column:
                st.markdown(f"**{title}**")
                figure["layout"]["showlegend"] = title in dict(figures[:2])  # the first row's legends serve for all
                plot(figure, title, height)


def _table(record: StudyRecord, name: str, rows: Table) -> None:
    if rows:
        st.dataframe(rows, hide_index=True, height="content", placeholder="–")
        st.download_button(
            f"Download the {name} as CSV", table_as_csv(rows), f"{record.id}-{name}.csv", on_click="ignore"
        )
