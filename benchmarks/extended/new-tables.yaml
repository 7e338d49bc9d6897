# The 70 tables that will double `standard`, with their twins. Their cells are not all measured, so
# this is no built-in suite. These commands go on from the stored cells and trials:
#
#     synthony-eval measure --suite benchmarks/extended/new-tables.yaml
#     synthony-eval measure --suite benchmarks/extended/new-tables.yaml --trials
format: 1
description: Seventy further tables with their size twins.
tables: [
  acute_coronary_syndrome, ames_housing, atmospheric_reactions, audiology, bank_marketing,
  baseball_teams, big_word_club, biodegradation, boston_mortgages, bundesliga_results,
  canadian_election_2011, cardiotocography, cat_adoptions, cell_segmentation, chicago_taxi_tips,
  christmas_bird_counts, collectible_trades, computer_prices, course_evaluations, credit_approval,
  deadly_quarrels, dutch_language_scores, eeg_eye_state, elderly_brain_mri, elderly_doctor_visits,
  energy_opinions, financial_independence, firearm_background_checks, firm_innovation,
  fuel_economy_2021, gapminder, german_health_1984, gestation, guatemala_prenatal_care,
  indomethacin_trial, kakadu_valuation, lego_sets, malawi_hiv_results, marrow_transplants,
  medieval_glass, mediterranean_shipwrecks, monica_heart_attacks, nyc_vehicle_thefts, ontario_towns,
  oslo_plant_chemistry, ozone_days, page_blocks, personality_items, political_knowledge,
  potato_blight, pulse_of_the_nation, quinidine_kinetics, redlining, seismic_bumps,
  singapore_auto_claims, smoking_follow_up, solar_flares, soup_tasting, spambase, splice_junctions,
  steel_annealing, tennessee_class_sizes, texas_housing, traffic_fatalities, tuberculosis_cases,
  us_counties, verbal_aggression, wholesale_customers, world_values, youth_risk_behaviour
]
derived:
  # A small twin of each table that has 1,500 rows or more.
  ames_housing-small: {source: ames_housing, rows: 300}
  atmospheric_reactions-small: {source: atmospheric_reactions, rows: 300}
  bank_marketing-small: {source: bank_marketing, rows: 300}
  baseball_teams-small: {source: baseball_teams, rows: 300}
  boston_mortgages-small: {source: boston_mortgages, rows: 300}
  bundesliga_results-small: {source: bundesliga_results, rows: 300}
  canadian_election_2011-small: {source: canadian_election_2011, rows: 300}
  cardiotocography-small: {source: cardiotocography, rows: 300}
  cat_adoptions-small: {source: cat_adoptions, rows: 300}
  cell_segmentation-small: {source: cell_segmentation, rows: 300}
  chicago_taxi_tips-small: {source: chicago_taxi_tips, rows: 300}
  christmas_bird_counts-small: {source: christmas_bird_counts, rows: 300}
  collectible_trades-small: {source: collectible_trades, rows: 300}
  computer_prices-small: {source: computer_prices, rows: 300}
  course_evaluations-small: {source: course_evaluations, rows: 300}
  dutch_language_scores-small: {source: dutch_language_scores, rows: 300}
  eeg_eye_state-small: {source: eeg_eye_state, rows: 300}
  elderly_doctor_visits-small: {source: elderly_doctor_visits, rows: 300}
  energy_opinions-small: {source: energy_opinions, rows: 300}
  financial_independence-small: {source: financial_independence, rows: 300}
  firearm_background_checks-small: {source: firearm_background_checks, rows: 300}
  firm_innovation-small: {source: firm_innovation, rows: 300}
  gapminder-small: {source: gapminder, rows: 300}
  german_health_1984-small: {source: german_health_1984, rows: 300}
  guatemala_prenatal_care-small: {source: guatemala_prenatal_care, rows: 300}
  kakadu_valuation-small: {source: kakadu_valuation, rows: 300}
  malawi_hiv_results-small: {source: malawi_hiv_results, rows: 300}
  marrow_transplants-small: {source: marrow_transplants, rows: 300}
  mediterranean_shipwrecks-small: {source: mediterranean_shipwrecks, rows: 300}
  monica_heart_attacks-small: {source: monica_heart_attacks, rows: 300}
  nyc_vehicle_thefts-small: {source: nyc_vehicle_thefts, rows: 300}
  ozone_days-small: {source: ozone_days, rows: 300}
  page_blocks-small: {source: page_blocks, rows: 300}
  personality_items-small: {source: personality_items, rows: 300}
  political_knowledge-small: {source: political_knowledge, rows: 300}
  potato_blight-small: {source: potato_blight, rows: 300}
  seismic_bumps-small: {source: seismic_bumps, rows: 300}
  singapore_auto_claims-small: {source: singapore_auto_claims, rows: 300}
  smoking_follow_up-small: {source: smoking_follow_up, rows: 300}
  soup_tasting-small: {source: soup_tasting, rows: 300}
  spambase-small: {source: spambase, rows: 300}
  splice_junctions-small: {source: splice_junctions, rows: 300}
  tennessee_class_sizes-small: {source: tennessee_class_sizes, rows: 300}
  texas_housing-small: {source: texas_housing, rows: 300}
  tuberculosis_cases-small: {source: tuberculosis_cases, rows: 300}
  us_counties-small: {source: us_counties, rows: 300}
  verbal_aggression-small: {source: verbal_aggression, rows: 300}
  world_values-small: {source: world_values, rows: 300}
  youth_risk_behaviour-small: {source: youth_risk_behaviour, rows: 300}
  # A large twin of each that has over 10,000.
  bundesliga_results-large: {source: bundesliga_results, rows: 20000}
  christmas_bird_counts-large: {source: christmas_bird_counts, rows: 20000}
  collectible_trades-large: {source: collectible_trades, rows: 20000}
  eeg_eye_state-large: {source: eeg_eye_state, rows: 20000}
  firearm_background_checks-large: {source: firearm_background_checks, rows: 20000}
  gapminder-large: {source: gapminder, rows: 20000}
  nyc_vehicle_thefts-large: {source: nyc_vehicle_thefts, rows: 20000}
  potato_blight-large: {source: potato_blight, rows: 20000}
  tennessee_class_sizes-large: {source: tennessee_class_sizes, rows: 20000}
  youth_risk_behaviour-large: {source: youth_risk_behaviour, rows: 20000}
intents: [
  fidelity, privacy, utility, relationships, balanced, private-utility, private-relationships
]
candidates: [AIM, ARF, AutoDiff, BayesianNetwork, CART, DPCART, NFlow, SMOTE, TabDDPM, TVAE]
measurements: [cells.jsonl]
trials: [trials.jsonl]
folds: 5
