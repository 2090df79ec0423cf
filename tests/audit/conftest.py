import shutil

import pytest

from opledger import Ledger, audit
from tests.audit.samples import bodies_of, fill


@pytest.fixture(scope="session")
def _sample(tmp_path_factory):
    path = tmp_path_factory.mktemp("sample") / "sample.db"
    with Ledger.open(path, create=True, actor="ann") as ledger:
        return path, bodies_of(fill(ledger))


@pytest.fixture
def sample(_sample, tmp_path):
    """The sample log, as the default ledger. Further writes are by another actor."""
    shutil.copy(_sample[0], tmp_path / "opledger.db")
    with Ledger.open("opledger.db", actor="bob") as ledger:
        yield ledger


@pytest.fixture
def lines(_sample):
    """The sample's stored bytes."""
    return list(_sample[1])


@pytest.fixture
def sealed(sample):
    """Seals the sample, and gives the options that check against that seal."""
    audit.create_key("audit.key", origin="example.com/ops")
    audit.seal(sample, "audit.key", "first.seal")
    return ["--against", "first.seal", "--key", "audit.key.pub"]
