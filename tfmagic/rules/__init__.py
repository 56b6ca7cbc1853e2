"""One file for each finding, with its check, wording and documentation. Pure functions of the evidence."""

from tfmagic.rules.common.catalogue import all_rules
from tfmagic.rules.common.ranking import diagnose, ranked
from tfmagic.rules.common.retracing import causes_of
from tfmagic.rules.common.verdict import verdict

__all__ = ["all_rules", "causes_of", "diagnose", "ranked", "verdict"]
