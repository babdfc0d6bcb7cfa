"""Writes what a study has found so far into its folder."""

from lgcap_tf.ablation import tables
from lgcap_tf.ablation.design import Design
from lgcap_tf.ablation.plan import as_options
from lgcap_tf.ablation.results import Results, gather
from lgcap_tf.ablation.study import StudyFolder
from lgcap_tf.files import write_text
from lgcap_tf.plots.ablation import plot_study
from lgcap_tf.train.recipe_files import load_recipe, recipe_text


def write_report(study: StudyFolder, design: Design, dataset: str) -> Results:
    results = gather(study, design.plan, design.title)
    write_text(study.table, tables.markdown(results))
    tables.write_summary(results, study.summary_csv)
    tables.write_runs(results, study.runs_csv)
    plot_study(results, study.plot)
    if design.plan.is_search and (best := results.best):
        write_text(study.best, recipe_text(load_recipe(dataset, str(study.recipe), as_options(best.changes))))
    return results
