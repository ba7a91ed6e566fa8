"""What each row does to the estimate."""

from rdr._parts import check_choice
from rdr._typing import Seed
from rdr.diagnostics import influence
from rdr.diagnostics.work import Runner
from rdr.models.influence import Influence
from rdr.models.results.reduction import Reduction


class RowDiagnostics(Reduction):
    """The part of the results that judges the rows."""

    def get_influence(
        self,
        method: str = "auto",
        *,
        n_jobs: int | None = None,
        progress: bool | None = None,
        rng: Seed = None,
    ) -> Influence:
        """Return each row's influence on the subspace, and its outlyingness.

        Parameters
        ----------
        method : {"auto", "exact", "approx"}
            "exact" drops each row and refits from this estimate, with the scatter, ranks and
            bandwidths redone. "approx" takes one Newton step for all rows at once. "auto" refits
            the rows whose step is long, checks the steps of ten more, and refits all if those are
            off by a fifth. Above 2,000 rows it skips that check.
        n_jobs, progress, rng
            As in `select_dimension`. Nothing here is random.
        """
        check_choice("method", method, influence.METHODS)
        self._need_directions("estimate for a row to influence")
        influence.check_method(method, self.nobs)
        fit = self.estimator, self._sensitivity
        dropped = influence.leave_one_out(*fit, method, Runner(n_jobs, progress))
        return Influence(self.design, self.params, *fit, dropped)
