local dmv = import 'dmv.libsonnet';

dmv.wsj(dmv.joint('sibling'))
