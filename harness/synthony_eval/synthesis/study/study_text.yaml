# The fixed text of a study's report. {m} stands for the number of releases that are combined.
introduction: >-
  A variant is a synthesis method with its settings, and a release is one synthetic copy of a table.
  Each variant made a pool of releases. The same regressions were fitted to the real table and to
  sets of m releases combined, here m = {m}. CIO is how far the real and synthetic 95% confidence
  intervals overlap, from 0 (apart) to 1 (the same), and APO is the share of overlaps above 0.9.
  The switch gives every figure our way (Default) or as the paper's code does (Authors' way).
brief: >-
  CIO: the mean overlap of the real and synthetic confidence intervals, from 0 to 1. APO: the share
  of overlaps above 0.9. KL: the columns' divergence, where 1 is sampling noise. m: how many releases
  are combined. The page defines the rest.

cards:
  best:
    title: Which variant is best?
    note: >-
      The axis is the CIO at m = {m}: further right, an analysis of the releases is nearer the real
      one. The band is its 95% interval. Level marks a variant that cannot be told from the best. A
      code is a method and suffixes, such as T for proper, which the foot of the page lists.
  claims:
    title: Which of the paper's claims hold?
    note: >-
      Each count is of pairs of variants that differ in that alone. More releases help where the
      largest m beats the smallest. Green: at least three in four. Red: at most half. A measure
      tracks accuracy if its correlation (r) with the accuracy lost is negative for CIO and APO, or
      positive for KL.
  variants:
    title: Every variant, both ways
    source: with the paper's Table 4
    note: >-
      CIO and APO are at m = {m}. The best variant is marked by the default CIO. Published figures
      are those that the definition gives, and the last row is Spearman's correlation with them.
  overlap:
    title: Overlap of the regressions' intervals
    source: the paper's Figure 2
    note: >-
      More releases narrow the synthetic interval. That helps an unbiased variant, and exposes a
      biased one. Higher is better, and a dashed curve is a proper variant. Point at a curve to
      single it out.
  means:
    title: APO of the means
    source: the paper's Table 3
    note: >-
      The share of numeric columns whose mean's interval overlaps the real one by more than 90%. The
      authors' intervals are standard deviations wide, so they overlap almost whatever a release holds.
  accuracy:
    title: Classification accuracy
    source: the paper's Figure 3
    note: >-
      The axis is accuracy, and its dashed line is that of a classifier that learned real rows,
      tested on held-out ones. In the authors' way the variants are tested on rows that their
      synthesizer saw, so they can pass it. Alike is the share of test rows that the two classifiers
      give the same class.
  ad_hoc:
    title: Shares and distributions
    source: the paper's Figure 4
    note: >-
      Means over the pool. In a list of shares, the axis is the share of rows and its dashed line is
      the real table's. In a distribution, the broad grey band is the real table, and a dashed curve
      is a proper variant. Each panel has its own scale.
  correlations:
    title: Do the measures predict an analysis?
    source: the paper's Table 2
    note: >-
      Pearson's r over the variants with simple predictors, and again without Sample (S), which can
      make a correlation alone. A share stands for its distance from the real one. The p-values are
      not adjusted, and treat the variants as independent.
  predictors:
    title: Simple against selective predictors
    source: the paper's Table 5
    note: >-
      APO at m = {m}. Simple wins is the share of regressions in which simple predictors have the
      higher APO, with a tie as half.
  time:
    title: APO against generation time
    source: the paper's Figure 5
    note: >-
      The CPU time of one fit and 100 draws, from the pool's own. A hollow dot is a proper variant,
      which draws its models again for each release.
  fits:
    title: Fits that went wrong
    note: >-
      Separated: a coefficient is infinite. Unconverged: 100 steps were too few. Incomplete: a
      coefficient cannot be estimated, as when a release lacks a level. Excluded counts releases that
      the authors' rule drops, for an intercept above 1e10 or without variance.

glossary:
  Terms:
    The paper: >-
      "Utility Assessment of Synthetic Data Generation Methods" (Khan, Reje and Buchegger 2022).
    Variant: A synthesis method with its settings. Its code is the method and then any suffixes.
    Methods: >-
      P parametric regressions, D CART (decision trees), CP and CC a saturated model (the joint table
      of all categories) with predictive mean matching or CART for numbers, S each column resampled alone.
    Suffixes: >-
      O columns drawn in the opposite order, V in an order of one's own, H and L those with the most
      levels first and last, T proper, Se selective.
    Proper: Each release gets a model of its own, drawn anew. Otherwise all share one fit.
    Selective: A column is predicted from a few chosen columns. With simple predictors, from all earlier ones.
    Release: One synthetic copy of the table.
    Pool: All the releases that a variant made.
    m: How many releases are combined into one estimate.
    CIO: >-
      Confidence interval overlap: how far the 95% intervals of the real and the synthetic
      coefficients overlap, from 0 to 1. Averaged within each regression, then over regressions and
      random sets of m releases.
    APO: The share of those overlaps that are above 90%.
    KL: >-
      Each column's Kullback-Leibler divergence from the real one, over Sample's, averaged. Lower is
      better, and 1 is sampling noise.
    Accuracy: That of a classifier that learned one release, on real rows.
    "±": >-
      A 95% interval, for the noise of drawing only so many releases. It takes the real table as it
      is, and errs on the wide side. A larger pool narrows it.
  Where the authors' way differs:
    CIO, APO: >-
      By default, an infinite or unconverged estimate is not used, and a coefficient that no release
      gives overlaps 0. The authors count the first and leave out the second.
    Means: Their intervals are 1.96 standard deviations a side, not standard errors.
    KL: Their bins are 1 wide at any scale. By default a column has up to 20 of equal mass.
    Accuracy: >-
      They test on the rows that the synthesizer learned, which rewards copying. By default it
      learns 70% of the rows, and the rest are the test.
