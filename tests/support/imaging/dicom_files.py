"""Simulated DICOM series, structure sets and segmentations."""

import highdicom
import numpy as np
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes

SQUARE = np.array([[4.5, 4.5], [14.5, 4.5], [14.5, 15.5], [4.5, 15.5]])
"""It holds 10 by 11 pixels of 1 mm."""


def item(**values):
    own = Dataset()
    own.update(values)
    return own


def save(own, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if not hasattr(own, "file_meta"):
        own.ensure_file_meta()
        own.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    own.save_as(path, enforce_file_format=True)
    return path


def patient(name="P1", **more):
    blank = dict.fromkeys(("PatientName", "PatientBirthDate", "PatientSex", "StudyID", "StudyDate", "StudyTime"), "")
    uids = {key: uid.generate_uid() for key in ("StudyInstanceUID", "FrameOfReferenceUID")}
    return {**blank, "AccessionNumber": "", "PatientID": name, **uids, **more}


def _pixels(voxels):
    shape = {"Columns": voxels.shape[0], "Rows": voxels.shape[1], "SamplesPerPixel": 1, "PixelRepresentation": 0}
    bits = {"BitsAllocated": 16, "BitsStored": 16, "HighBit": 15, "PhotometricInterpretation": "MONOCHROME2"}
    return shape | bits | {"PixelData": voxels.T.astype("<u2").tobytes()}


def slices(voxels, who, step=(0, 0, 2), **more):
    shared = {"SOPClassUID": uid.MRImageStorage, "Modality": "MR", "SeriesInstanceUID": uid.generate_uid()}
    shared |= {"ImageOrientationPatient": [1, 0, 0, 0, 1, 0], "PixelSpacing": [1, 1], "SliceThickness": 2}
    return [
        item(
            **(who | shared | more | _pixels(voxels[..., place])),
            SOPInstanceUID=uid.generate_uid(),
            ImagePositionPatient=(place * np.array(step)).round(6).tolist(),
        )
        for place in range(voxels.shape[2])
    ]


def enhanced(echoes, who, order):
    """One file, with its frames in this order and each on a scale of its own."""
    frames = [(echo, place) for echo in range(len(echoes)) for place in range(echoes[0].shape[2])]
    frames = [frames[one] for one in order]
    groups = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, 2 * place])],
            MREchoSequence=[item(EffectiveEchoTime=10.0 + 40 * echo)],
            PixelValueTransformationSequence=[item(RescaleSlope=1 / 2 ** (place % 2), RescaleIntercept=-place)],
        )
        for echo, place in frames
    ]
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelMeasuresSequence=[item(PixelSpacing=[0.5, 1], SliceThickness=2)],
    )
    stored = np.dstack([(echoes[echo][..., place] + place) * 2 ** (place % 2) for echo, place in frames])
    return item(
        **(who | _pixels(stored)),
        SOPClassUID=uid.EnhancedMRImageStorage,
        SOPInstanceUID=uid.generate_uid(),
        SeriesInstanceUID=uid.generate_uid(),
        Modality="MR",
        NumberOfFrames=len(frames),
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=groups,
    )


def structure_set(series, contours):
    """Each contour is its corners and its height."""
    first = series[0]
    referred = [item(RTReferencedSeriesSequence=[item(SeriesInstanceUID=first.SeriesInstanceUID)])]
    lines = [
        item(ContourGeometricType="CLOSED_PLANAR", ContourData=np.insert(corners, 2, z, axis=1).ravel().tolist())
        for corners, z in contours
    ]
    return item(
        PatientID=first.PatientID,
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID=uid.generate_uid(),
        SeriesInstanceUID=uid.generate_uid(),
        Modality="RTSTRUCT",
        ReferencedFrameOfReferenceSequence=[
            item(FrameOfReferenceUID=first.FrameOfReferenceUID, RTReferencedStudySequence=referred)
        ],
        StructureSetROISequence=[item(ROINumber=1, ROIName="GTV")],
        ROIContourSequence=[item(ReferencedROINumber=1, ContourSequence=lines)],
    )


def segmentation(series, mask, kind="BINARY"):
    described = highdicom.seg.SegmentDescription(1, "GTV", codes.SCT.Tissue, codes.SCT.Tissue, "MANUAL")
    for one in series:
        one.ensure_file_meta()
        one.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    made_by = dict.fromkeys(
        ("manufacturer", "manufacturer_model_name", "software_versions", "device_serial_number"), "0"
    )
    return highdicom.seg.Segmentation(
        series, mask.T.astype(np.uint8), kind, [described], uid.generate_uid(), 1, uid.generate_uid(), 1, **made_by
    )
