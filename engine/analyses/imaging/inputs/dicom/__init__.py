"""DICOM series, structure sets and segmentations. No header value is quoted in a message."""
