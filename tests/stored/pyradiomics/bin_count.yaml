imageType:
  Original: {}
  LoG:
    sigma: [3]
setting:
  binCount: 32
  resampledPixelSpacing:
  weightingNorm:
