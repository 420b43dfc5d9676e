from .auto import AutoDifferenceRegressor as AutoDifferenceRegressor
from .conformal import ConformalRegressor as ConformalRegressor
from .data import read_table as read_table
from .dnnr import DNNRegressor as DNNRegressor
from .errors import InputError as InputError
from .pairwise import PairwiseDifferenceRegressor as PairwiseDifferenceRegressor
from .saving import load_model as load_model
from .saving import save_model as save_model

__version__: str
