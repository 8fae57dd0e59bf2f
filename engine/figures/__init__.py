"""Laying a chart out as plain shapes, and drawing those with matplotlib."""
