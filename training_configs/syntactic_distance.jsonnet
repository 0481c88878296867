// Trees from the distances between neighbouring words in a pretrained encoder.
(import 'phrase_similarity.jsonnet') {
  model+: { type: 'syntactic_distance', distance: 'l2', right_skew: 1.5 },
}
