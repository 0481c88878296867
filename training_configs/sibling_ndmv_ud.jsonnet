local dmv = import 'dmv.libsonnet';

dmv.ud('sibling')
