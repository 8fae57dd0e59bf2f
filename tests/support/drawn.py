"""A result that holds nothing but tables to draw."""

from obverse.engine.results.ledger import Ledger
from obverse.engine.results.result import Column, Kind, Provenance, Result, Table
from obverse.engine.results.statements import Statement


def result_of(*charts, simulated="", **frames):
    tables = tuple(
        Table(name, name, frame, tuple(Column(column, column, Kind.POOLED) for column in frame))
        for name, frame in frames.items()
    )
    return Result("Title", Statement(""), tables, charts, (), (), (), Ledger(), Provenance({}, (), {}), simulated)
