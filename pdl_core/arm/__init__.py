"""An experiment's arm, a model with a method, as a fitted model that takes tables and gives intervals."""

from pdl_core.arm.arm import Arm
from pdl_core.arm.bare import for_tables
from pdl_core.arm.regressor import ArmRegressor

__all__ = ["Arm", "ArmRegressor", "for_tables"]
