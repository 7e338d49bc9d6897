format: 1
description: The seventy tables of standard and seventy more, with the same twins and intents.
tables: [
  # The tables of `standard`.
  abalone, adult, aircraft_registry, atlantic_storms, australia_aids, auto_mpg, avila,
  bangladesh_wells, bean, bechdel, biliary_cirrhosis, breast_cancer_ljubljana, california_housing,
  california_schools, car_crashes, census_2000_wages, chemistry_a_level, chicago_airbnb,
  college_scorecard, comic_characters, comma_survey, contraceptive_choice, cpu_models,
  cran_check_times, credit_card_applications, dengue, diamonds, email_spam, fast_food, faults,
  flying_etiquette, forbes_2000, free_light_chain, german_credit, hotel_rates, house_votes,
  hpc_jobs, indian_liver_patient, insurance, ionosphere, lending_club, low_birth_weight,
  maize_trials, mammographic_masses, mammography, mushrooms, nuclides, nyc_flights, obesity,
  penguins, perth_rain, police_use_of_force, polish, portal_rodents, rice_farms, sacramento_homes,
  spanish_credit, spanish_food_budget, stack_overflow_survey, swiss_labor, teaching_ratings,
  ten_mile_race, toronto_arrests, uk_smoking, us_colleges_1995, vietnam_pharmacy_visits, wdbc, wilt,
  windsor_house_prices, wine_quality_white,
  # The catalogue's group `extended`.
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
  abalone-small: {source: abalone, rows: 300}
  adult-small: {source: adult, rows: 300}
  aircraft_registry-small: {source: aircraft_registry, rows: 300}
  ames_housing-small: {source: ames_housing, rows: 300}
  atlantic_storms-small: {source: atlantic_storms, rows: 300}
  atmospheric_reactions-small: {source: atmospheric_reactions, rows: 300}
  australia_aids-small: {source: australia_aids, rows: 300}
  avila-small: {source: avila, rows: 300}
  bangladesh_wells-small: {source: bangladesh_wells, rows: 300}
  bank_marketing-small: {source: bank_marketing, rows: 300}
  baseball_teams-small: {source: baseball_teams, rows: 300}
  bean-small: {source: bean, rows: 300}
  bechdel-small: {source: bechdel, rows: 300}
  boston_mortgages-small: {source: boston_mortgages, rows: 300}
  bundesliga_results-small: {source: bundesliga_results, rows: 300}
  california_housing-small: {source: california_housing, rows: 300}
  canadian_election_2011-small: {source: canadian_election_2011, rows: 300}
  car_crashes-small: {source: car_crashes, rows: 300}
  cardiotocography-small: {source: cardiotocography, rows: 300}
  cat_adoptions-small: {source: cat_adoptions, rows: 300}
  cell_segmentation-small: {source: cell_segmentation, rows: 300}
  census_2000_wages-small: {source: census_2000_wages, rows: 300}
  chemistry_a_level-small: {source: chemistry_a_level, rows: 300}
  chicago_airbnb-small: {source: chicago_airbnb, rows: 300}
  chicago_taxi_tips-small: {source: chicago_taxi_tips, rows: 300}
  christmas_bird_counts-small: {source: christmas_bird_counts, rows: 300}
  collectible_trades-small: {source: collectible_trades, rows: 300}
  college_scorecard-small: {source: college_scorecard, rows: 300}
  comic_characters-small: {source: comic_characters, rows: 300}
  computer_prices-small: {source: computer_prices, rows: 300}
  course_evaluations-small: {source: course_evaluations, rows: 300}
  cran_check_times-small: {source: cran_check_times, rows: 300}
  dengue-small: {source: dengue, rows: 300}
  diamonds-small: {source: diamonds, rows: 300}
  dutch_language_scores-small: {source: dutch_language_scores, rows: 300}
  eeg_eye_state-small: {source: eeg_eye_state, rows: 300}
  elderly_doctor_visits-small: {source: elderly_doctor_visits, rows: 300}
  email_spam-small: {source: email_spam, rows: 300}
  energy_opinions-small: {source: energy_opinions, rows: 300}
  faults-small: {source: faults, rows: 300}
  financial_independence-small: {source: financial_independence, rows: 300}
  firearm_background_checks-small: {source: firearm_background_checks, rows: 300}
  firm_innovation-small: {source: firm_innovation, rows: 300}
  forbes_2000-small: {source: forbes_2000, rows: 300}
  free_light_chain-small: {source: free_light_chain, rows: 300}
  gapminder-small: {source: gapminder, rows: 300}
  german_health_1984-small: {source: german_health_1984, rows: 300}
  guatemala_prenatal_care-small: {source: guatemala_prenatal_care, rows: 300}
  hotel_rates-small: {source: hotel_rates, rows: 300}
  hpc_jobs-small: {source: hpc_jobs, rows: 300}
  kakadu_valuation-small: {source: kakadu_valuation, rows: 300}
  lending_club-small: {source: lending_club, rows: 300}
  maize_trials-small: {source: maize_trials, rows: 300}
  malawi_hiv_results-small: {source: malawi_hiv_results, rows: 300}
  mammography-small: {source: mammography, rows: 300}
  marrow_transplants-small: {source: marrow_transplants, rows: 300}
  mediterranean_shipwrecks-small: {source: mediterranean_shipwrecks, rows: 300}
  monica_heart_attacks-small: {source: monica_heart_attacks, rows: 300}
  mushrooms-small: {source: mushrooms, rows: 300}
  nuclides-small: {source: nuclides, rows: 300}
  nyc_flights-small: {source: nyc_flights, rows: 300}
  nyc_vehicle_thefts-small: {source: nyc_vehicle_thefts, rows: 300}
  obesity-small: {source: obesity, rows: 300}
  ozone_days-small: {source: ozone_days, rows: 300}
  page_blocks-small: {source: page_blocks, rows: 300}
  personality_items-small: {source: personality_items, rows: 300}
  police_use_of_force-small: {source: police_use_of_force, rows: 300}
  polish-small: {source: polish, rows: 300}
  political_knowledge-small: {source: political_knowledge, rows: 300}
  portal_rodents-small: {source: portal_rodents, rows: 300}
  potato_blight-small: {source: potato_blight, rows: 300}
  seismic_bumps-small: {source: seismic_bumps, rows: 300}
  singapore_auto_claims-small: {source: singapore_auto_claims, rows: 300}
  smoking_follow_up-small: {source: smoking_follow_up, rows: 300}
  soup_tasting-small: {source: soup_tasting, rows: 300}
  spambase-small: {source: spambase, rows: 300}
  spanish_credit-small: {source: spanish_credit, rows: 300}
  spanish_food_budget-small: {source: spanish_food_budget, rows: 300}
  splice_junctions-small: {source: splice_junctions, rows: 300}
  stack_overflow_survey-small: {source: stack_overflow_survey, rows: 300}
  ten_mile_race-small: {source: ten_mile_race, rows: 300}
  tennessee_class_sizes-small: {source: tennessee_class_sizes, rows: 300}
  texas_housing-small: {source: texas_housing, rows: 300}
  toronto_arrests-small: {source: toronto_arrests, rows: 300}
  tuberculosis_cases-small: {source: tuberculosis_cases, rows: 300}
  uk_smoking-small: {source: uk_smoking, rows: 300}
  us_counties-small: {source: us_counties, rows: 300}
  verbal_aggression-small: {source: verbal_aggression, rows: 300}
  vietnam_pharmacy_visits-small: {source: vietnam_pharmacy_visits, rows: 300}
  wilt-small: {source: wilt, rows: 300}
  wine_quality_white-small: {source: wine_quality_white, rows: 300}
  world_values-small: {source: world_values, rows: 300}
  youth_risk_behaviour-small: {source: youth_risk_behaviour, rows: 300}
  # A large twin of each that has over 10,000, but for bean, which is measured whole as it is.
  adult-large: {source: adult, rows: 20000}
  atlantic_storms-large: {source: atlantic_storms, rows: 20000}
  avila-large: {source: avila, rows: 20000}
  bundesliga_results-large: {source: bundesliga_results, rows: 20000}
  california_housing-large: {source: california_housing, rows: 20000}
  car_crashes-large: {source: car_crashes, rows: 20000}
  census_2000_wages-large: {source: census_2000_wages, rows: 20000}
  chemistry_a_level-large: {source: chemistry_a_level, rows: 20000}
  christmas_bird_counts-large: {source: christmas_bird_counts, rows: 20000}
  collectible_trades-large: {source: collectible_trades, rows: 20000}
  college_scorecard-large: {source: college_scorecard, rows: 20000}
  comic_characters-large: {source: comic_characters, rows: 20000}
  cran_check_times-large: {source: cran_check_times, rows: 20000}
  diamonds-large: {source: diamonds, rows: 20000}
  eeg_eye_state-large: {source: eeg_eye_state, rows: 20000}
  firearm_background_checks-large: {source: firearm_background_checks, rows: 20000}
  gapminder-large: {source: gapminder, rows: 20000}
  hotel_rates-large: {source: hotel_rates, rows: 20000}
  maize_trials-large: {source: maize_trials, rows: 20000}
  mammography-large: {source: mammography, rows: 20000}
  nyc_flights-large: {source: nyc_flights, rows: 20000}
  nyc_vehicle_thefts-large: {source: nyc_vehicle_thefts, rows: 20000}
  police_use_of_force-large: {source: police_use_of_force, rows: 20000}
  portal_rodents-large: {source: portal_rodents, rows: 20000}
  potato_blight-large: {source: potato_blight, rows: 20000}
  spanish_food_budget-large: {source: spanish_food_budget, rows: 20000}
  tennessee_class_sizes-large: {source: tennessee_class_sizes, rows: 20000}
  vietnam_pharmacy_visits-large: {source: vietnam_pharmacy_visits, rows: 20000}
  youth_risk_behaviour-large: {source: youth_risk_behaviour, rows: 20000}
intents: [
  fidelity, privacy, utility, relationships, balanced, private-utility, private-relationships
]
candidates: [AIM, ARF, AutoDiff, BayesianNetwork, CART, DPCART, NFlow, SMOTE, TabDDPM, TVAE]
measurements: [paper, wide, standard, extended]
trials: [paper, wide, standard, extended]
folds: 5
train: [
  # The train families of `standard`, so that a prompt tuned on one suite is clean on the other.
  abalone, atlantic_storms, auto_mpg, bean, breast_cancer_ljubljana, car_crashes, census_2000_wages,
  chemistry_a_level, college_scorecard, comic_characters, comma_survey, dengue, diamonds, fast_food,
  forbes_2000, hotel_rates, house_votes, hpc_jobs, indian_liver_patient, insurance,
  mammographic_masses, penguins, perth_rain, police_use_of_force, polish, spanish_credit,
  stack_overflow_survey, wine_quality_white,
  # The first twelve of the others, by the hash that deals families to folds.
  cat_adoptions, credit_approval, firearm_background_checks, guatemala_prenatal_care,
  indomethacin_trial, lego_sets, oslo_plant_chemistry, ozone_days, political_knowledge,
  potato_blight, pulse_of_the_nation, splice_junctions
]
