local dmv = import 'dmv.libsonnet';

dmv.wsj({ table: { type: 'tabular' } }) {
  model+: { objective: 'em' },
  trainer+: { optimizer+: { lr: 0.1 } },
}
