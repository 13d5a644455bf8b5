"""What a fit minimises: a loss, and each factor's penalties, constraint and fixed columns."""

from conefactor.model.constraint import Constraint as Constraint
from conefactor.model.factor import Factor as Factor
from conefactor.model.factor import Factors as Factors
from conefactor.model.loss import Loss as Loss
from conefactor.model.losses import FROBENIUS as FROBENIUS
from conefactor.model.losses import KL as KL
from conefactor.model.objective import FactorModel as FactorModel
from conefactor.model.objective import Model as Model
from conefactor.model.penalty import Penalty as Penalty
from conefactor.model.penalty import Quadratic as Quadratic
from conefactor.model.units import Units as Units
