imageType:
  Original: {}
  LoG:
    sigma: [1.0, 2.5]
  Wavelet: {}
featureClass:
  firstorder:
  glcm: [Contrast, JointEntropy, Imc1]
  glszm: []
setting:
  normalize: true
  normalizeScale: 100
  interpolator: sitkBSpline
  resampledPixelSpacing: [2, 2, 2]
  padDistance: 10
  binWidth: 5
  voxelArrayShift: 300
  label: 1
