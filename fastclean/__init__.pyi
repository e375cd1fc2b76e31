from .errors import FastcleanError as FastcleanError
from .errors import FastcleanWarning as FastcleanWarning
from .files.reading import scan as scan
from .recipe.cleaning import CleanResult as CleanResult
from .recipe.cleaning import clean as clean
from .recipe.fitted import FittedRecipe as FittedRecipe
from .recipe.queries import quantiles as quantiles
from .recipe.recipe import Recipe as Recipe
from .steps.base import Step as Step
from .steps.clusters import ClusterOutliers as ClusterOutliers
from .steps.dedupe import Dedupe as Dedupe
from .steps.impute import Impute as Impute
from .steps.linear import ImputeLinear as ImputeLinear
from .steps.outliers import Cap as Cap
from .steps.outliers import IqrOutliers as IqrOutliers
from .steps.outliers import MadOutliers as MadOutliers
from .steps.outliers import SigmaOutliers as SigmaOutliers

__version__: str
