# The DARTS and PDARTS baselines (appendix E): W and A learn on disjoint halves of the clean text.
name: bilevel
shift: none
judge_on: half
