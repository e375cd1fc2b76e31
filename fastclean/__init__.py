"""Clean tables of any size: exact, in bounded memory, with every change accounted for."""

# Lazy, to keep this import and `fastclean --help` quick. `expressions` cannot wait: it registers
# the `clean` namespace with Polars.
from fastclean.expressions import clean_expr as clean_expr
lazy from fastclean import plot as plot
lazy from fastclean.cleaning import clean as clean
lazy from fastclean.errors import FastcleanError as FastcleanError
lazy from fastclean.errors import FastcleanWarning as FastcleanWarning
lazy from fastclean.files.reading import scan as scan
lazy from fastclean.recipe.fitted import FittedRecipe as FittedRecipe
lazy from fastclean.recipe.inference import pool as pool
lazy from fastclean.recipe.inference import pool_estimates as pool_estimates
lazy from fastclean.recipe.inference import regress as regress
lazy from fastclean.recipe.inspection import duplicates as duplicates
lazy from fastclean.recipe.inspection import missing_patterns as missing_patterns
lazy from fastclean.recipe.queries import quantiles as quantiles
lazy from fastclean.recipe.recipe import Recipe as Recipe
lazy from fastclean.recipe.result import CleanResult as CleanResult
lazy from fastclean.report.profile import Profile as Profile
lazy from fastclean.report.profile import profile as profile
lazy from fastclean.steps.base import Step as Step
lazy from fastclean.steps.bins import Bin as Bin
lazy from fastclean.steps.clusters import ClusterOutliers as ClusterOutliers
lazy from fastclean.steps.dedupe import Dedupe as Dedupe
lazy from fastclean.steps.gaps import DropMissing as DropMissing
lazy from fastclean.steps.gaps import MarkMissing as MarkMissing
lazy from fastclean.steps.harmonize import Harmonize as Harmonize
lazy from fastclean.steps.impute import Impute as Impute
lazy from fastclean.steps.joint import JointMadOutliers as JointMadOutliers
lazy from fastclean.steps.linear import ImputeLinear as ImputeLinear
lazy from fastclean.steps.mice import ImputeMice as ImputeMice
lazy from fastclean.steps.outliers import Cap as Cap
lazy from fastclean.steps.outliers import IqrOutliers as IqrOutliers
lazy from fastclean.steps.outliers import MadOutliers as MadOutliers
lazy from fastclean.steps.outliers import SigmaOutliers as SigmaOutliers
lazy from fastclean.steps.ranges import ValidRange as ValidRange
lazy from fastclean.steps.to_number import ToNumber as ToNumber

__all__ = [name for name in dir() if not name.startswith("_") and name != "expressions"]
__version__ = "0.1.0"
