// Trees from the similarity of phrases in a pretrained encoder. Nothing is trained.
(import 'run.libsonnet') {
  model: {
    type: 'phrase_similarity',
    encoder: { type: 'huggingface', path: 'distilbert/distilbert-base-uncased', layer: 4 },
  },
  stages: [{ name: 'baseline' }],
}
