from . import plot as plot  # type: ignore[attr-defined]
from .cleaning import clean as clean
from .errors import FastcleanError as FastcleanError
from .errors import FastcleanWarning as FastcleanWarning
from .expressions import clean_expr as clean_expr
from .files.reading import scan as scan
from .recipe.fitted import FittedRecipe as FittedRecipe
from .recipe.inference import pool as pool
from .recipe.inference import pool_estimates as pool_estimates
from .recipe.inference import regress as regress
from .recipe.inspection import duplicates as duplicates
from .recipe.inspection import missing_patterns as missing_patterns
from .recipe.queries import quantiles as quantiles
from .recipe.recipe import Recipe as Recipe
from .recipe.result import CleanResult as CleanResult
from .report.profile import Profile as Profile
from .report.profile import profile as profile
from .steps.base import Step as Step
from .steps.bins import Bin as Bin
from .steps.clusters import ClusterOutliers as ClusterOutliers
from .steps.dedupe import Dedupe as Dedupe
from .steps.gaps import DropMissing as DropMissing
from .steps.gaps import MarkMissing as MarkMissing
from .steps.harmonize import Harmonize as Harmonize
from .steps.impute import Impute as Impute
from .steps.joint import JointMadOutliers as JointMadOutliers
from .steps.linear import ImputeLinear as ImputeLinear
from .steps.mice import ImputeMice as ImputeMice
from .steps.outliers import Cap as Cap
from .steps.outliers import IqrOutliers as IqrOutliers
from .steps.outliers import MadOutliers as MadOutliers
from .steps.outliers import SigmaOutliers as SigmaOutliers
from .steps.ranges import ValidRange as ValidRange
from .steps.to_number import ToNumber as ToNumber

__version__: str
