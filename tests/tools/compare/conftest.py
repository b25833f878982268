from tests.checks.conftest import fewer_probes as fewer_probes
