local dmv = import 'dmv.libsonnet';

dmv.ud('sibling') { model+: { grammars: dmv.joint('sibling') } }
