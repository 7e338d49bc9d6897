format: 1
description: Seventy tables with their size twins, and seven intents, in a train and a test split.
tables: [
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
  windsor_house_prices, wine_quality_white
]
derived:
  # A small twin of each table that has 1,500 rows or more.
  abalone-small: {source: abalone, rows: 300}
  adult-small: {source: adult, rows: 300}
  aircraft_registry-small: {source: aircraft_registry, rows: 300}
  atlantic_storms-small: {source: atlantic_storms, rows: 300}
  australia_aids-small: {source: australia_aids, rows: 300}
  avila-small: {source: avila, rows: 300}
  bangladesh_wells-small: {source: bangladesh_wells, rows: 300}
  bean-small: {source: bean, rows: 300}
  bechdel-small: {source: bechdel, rows: 300}
  california_housing-small: {source: california_housing, rows: 300}
  car_crashes-small: {source: car_crashes, rows: 300}
  census_2000_wages-small: {source: census_2000_wages, rows: 300}
  chemistry_a_level-small: {source: chemistry_a_level, rows: 300}
  chicago_airbnb-small: {source: chicago_airbnb, rows: 300}
  college_scorecard-small: {source: college_scorecard, rows: 300}
  comic_characters-small: {source: comic_characters, rows: 300}
  cran_check_times-small: {source: cran_check_times, rows: 300}
  dengue-small: {source: dengue, rows: 300}
  diamonds-small: {source: diamonds, rows: 300}
  email_spam-small: {source: email_spam, rows: 300}
  faults-small: {source: faults, rows: 300}
  forbes_2000-small: {source: forbes_2000, rows: 300}
  free_light_chain-small: {source: free_light_chain, rows: 300}
  hotel_rates-small: {source: hotel_rates, rows: 300}
  hpc_jobs-small: {source: hpc_jobs, rows: 300}
  lending_club-small: {source: lending_club, rows: 300}
  maize_trials-small: {source: maize_trials, rows: 300}
  mammography-small: {source: mammography, rows: 300}
  mushrooms-small: {source: mushrooms, rows: 300}
  nuclides-small: {source: nuclides, rows: 300}
  nyc_flights-small: {source: nyc_flights, rows: 300}
  obesity-small: {source: obesity, rows: 300}
  police_use_of_force-small: {source: police_use_of_force, rows: 300}
  polish-small: {source: polish, rows: 300}
  portal_rodents-small: {source: portal_rodents, rows: 300}
  spanish_credit-small: {source: spanish_credit, rows: 300}
  spanish_food_budget-small: {source: spanish_food_budget, rows: 300}
  stack_overflow_survey-small: {source: stack_overflow_survey, rows: 300}
  ten_mile_race-small: {source: ten_mile_race, rows: 300}
  toronto_arrests-small: {source: toronto_arrests, rows: 300}
  uk_smoking-small: {source: uk_smoking, rows: 300}
  vietnam_pharmacy_visits-small: {source: vietnam_pharmacy_visits, rows: 300}
  wilt-small: {source: wilt, rows: 300}
  wine_quality_white-small: {source: wine_quality_white, rows: 300}
  # A large twin of each that has over 10,000, but for bean, which is measured whole as it is.
  adult-large: {source: adult, rows: 20000}
  atlantic_storms-large: {source: atlantic_storms, rows: 20000}
  avila-large: {source: avila, rows: 20000}
  california_housing-large: {source: california_housing, rows: 20000}
  car_crashes-large: {source: car_crashes, rows: 20000}
  census_2000_wages-large: {source: census_2000_wages, rows: 20000}
  chemistry_a_level-large: {source: chemistry_a_level, rows: 20000}
  college_scorecard-large: {source: college_scorecard, rows: 20000}
  comic_characters-large: {source: comic_characters, rows: 20000}
  cran_check_times-large: {source: cran_check_times, rows: 20000}
  diamonds-large: {source: diamonds, rows: 20000}
  hotel_rates-large: {source: hotel_rates, rows: 20000}
  maize_trials-large: {source: maize_trials, rows: 20000}
  mammography-large: {source: mammography, rows: 20000}
  nyc_flights-large: {source: nyc_flights, rows: 20000}
  police_use_of_force-large: {source: police_use_of_force, rows: 20000}
  portal_rodents-large: {source: portal_rodents, rows: 20000}
  spanish_food_budget-large: {source: spanish_food_budget, rows: 20000}
  vietnam_pharmacy_visits-large: {source: vietnam_pharmacy_visits, rows: 20000}
intents: [
  fidelity, privacy, utility, relationships, balanced, private-utility, private-relationships
]
candidates: [AIM, ARF, AutoDiff, BayesianNetwork, CART, DPCART, NFlow, SMOTE, TabDDPM, TVAE]
measurements: [paper, wide, standard]
trials: [paper, wide, standard]
folds: 5
train_folds: 2
