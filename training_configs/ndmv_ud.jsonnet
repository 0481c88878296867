local dmv = import 'dmv.libsonnet';

dmv.ud('first')
