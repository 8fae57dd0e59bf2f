from obverse.engine.cli import inspection


def as_csv(table):
    return "".join(inspection.as_csv(table))
