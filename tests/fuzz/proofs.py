"""Fuzz the DIMACS reader and the certificate checker with atheris.

    pip install atheris
    python tests/fuzz/proofs.py forged -max_total_time=60 -rss_limit_mb=1500 -timeout=5

Each input must give a result or our own error. The targets are ``cnf``, ``certificate`` (its bytes)
and ``forged`` (its values, under a fitting checksum). A finding becomes a case in tests/exact/ or
tests/certificates/.
"""

import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
import scipy.linalg  # noqa: F401  (loaded before the instrumentation starts)

SAMPLES = [p.read_bytes() for p in sorted(Path(__file__).parents[1].glob("certificates/*/*.json"))]

with atheris.instrument_imports(include=["conefactor.certificates", "conefactor.files"]):
    from conefactor.certificates.fields import checksum
    from conefactor.certificates.verification import verify
    from conefactor.errors import InputError
    from conefactor.exact.reductions import sat
    from conefactor.files.dimacs import read_assignment, read_cnf

    assert all(verify(json.loads(sample)) for sample in SAMPLES)  # this loads each kind

sat.MAX_ENTRIES = 10_000
VALUES = [*range(-1, 9), 10**6, 10**30, "1/2", "-1/3", "9" * 3999, [], [[]], {}, None, True]


def cnf(path, data):
    path.write_bytes(data)
    for read in (lambda: sat.from_cnf(*read_cnf(path)), lambda: read_assignment(path, 9)):
        try:
            read()
        except InputError as error:
            if "it is damaged or of another format" in str(error):
                raise  # the last resort is for other people's parsers, not for ours


def certificate(path, data):
    path.write_bytes(data)
    assert str(verify(path))


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], list | dict):
            yield from places(value[key])


def forged(_, data):
    """Change a few values of a sample. What then verifies must agree with what was proved."""
    choices = atheris.FuzzedDataProvider(data)
    sample = choices.PickValueInList(SAMPLES)
    true, forgery = json.loads(sample), json.loads(sample)
    for _ in range(choices.ConsumeIntInRange(1, 6)):
        every = list(places(forgery))
        holder, key = choices.PickValueInList(every)
        source, name = choices.PickValueInList(every)
        value = choices.PickValueInList(VALUES) if choices.ConsumeBool() else source[name]
        holder[key] = json.loads(json.dumps(value))
        if isinstance(holder, list) and not choices.ConsumeIntInRange(0, 7):
            del holder[key]
    with suppress(KeyError):
        forgery["sha256"] = checksum(forgery)
    if (outcome := verify(forgery)) and outcome.at_least is not None:
        assert outcome.at_least <= min(len(outcome.matrix), len(outcome.matrix[0]))
        if forgery["matrix"] == true["matrix"]:
            assert outcome.at_least <= true["claim"].get("at_most", outcome.at_least)


SEEDS = {
    cnf: [b"c note\np cnf 3 2\n1 -2 0\n2 3 0\n%\n0\n", b"s SATISFIABLE\nv 1 -2 0\n"],
    certificate: SAMPLES,
    forged: [bytes(range(64))],
}

if __name__ == "__main__":
    target = {function.__name__: function for function in SEEDS}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as scratch:
        corpus = Path(scratch, "corpus")
        corpus.mkdir()
        for index, seed in enumerate(SEEDS[target]):
            (corpus / str(index)).write_bytes(seed)
        arguments = [sys.argv[0], str(corpus), *sys.argv[2:]]
        atheris.Setup(arguments, lambda data: target(Path(scratch, "input"), data))
        atheris.Fuzz()
