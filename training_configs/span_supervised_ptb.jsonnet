// The supervised comparison: a span parser over a frozen encoder, trained on gold trees.
local run = import 'run.libsonnet';

run {
  model: {
    type: 'span_parser',
    tokens: {
      contextual: { type: 'huggingface', path: 'distilbert/distilbert-base-uncased', layer: 4 },
      encoder: { type: 'lstm', input_size: 192, hidden_size: 128, bidirectional: true },
    },
  },
  data_loader+: { batch_size: 16, batches_per_epoch: run.schedule(null, 30) },
  trainer: {
    num_epochs: run.schedule(10, 2),
    optimizer: { type: 'adam', lr: 2e-3 },
    grad_norm: 5,
  },
  stages: [{ name: 'supervised', teacher: { type: 'gold' } }],
}
