from .bare import for_tables as for_tables
from .base import TableRegressor as TableRegressor
from .flags import UnusualRowsWarning as UnusualRowsWarning
from .regressor import ConformalRegressor as ConformalRegressor
