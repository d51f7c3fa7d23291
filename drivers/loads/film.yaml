# The star schema of a film rental shop, from the tables of the Sakila database.

params:
  locale: en_US  # of the names and weeks in dim_date

sources:
  address: {types: {address: text, address2: text, district: text, postal_code: text, phone: text}}
  film: {types: {title: text, description: text, rating: text}}
  rental:
    days: changes
    watermark: {column: last_update, id: rental_id, ahead: take}

work:
  places:
    from: address
    steps:
      - lookup: {table: city, on: city_id, take: [city, country_id, city_update: last_update]}
      - lookup: {table: country, on: country_id, take: [country, country_update: last_update]}
    select:
      - address_id
      - address: nullif(concat_ws(' ', nullif(address, ''), nullif(address2, '')), '')
      - district: nullif(district, '')
      - postal_code: nullif(postal_code, '')
      - phone: nullif(phone, '')
      - city: nullif(city, '')
      - country: nullif(country, '')
      - [address_update: last_update, city_update, country_update]

  categories:
    from: film_category
    steps:
      - lookup: {table: category, on: category_id, take: [name, name_update: last_update]}
    select: [film_id, category: name, category_update: "greatest(last_update, name_update)"]

  feature_flags:
    from: {from: film, select: [film_id, special_features]}
    steps:
      - split: {column: special_features, separator: ","}
      - pivot:
          key: film_id
          on: special_features
          <<: &flag {value: "'Yes'", else: "'No'"}
          into:
            Trailers: film_has_trailers
            Commentaries: film_has_commentaries
            Deleted Scenes: film_has_deleted_scenes
            Behind the Scenes: film_has_behind_the_scenes

  category_flags:
    from: {from: film, select: film_id}
    steps:
      - join: {table: categories, on: film_id, how: left}
      - pivot:
          key: film_id
          on: category
          order_by: category_update
          <<: *flag
          into: {Action: film_in_category_action, Animation: film_in_category_animation,
                 Children: film_in_category_children, Classics: film_in_category_classics,
                 Comedy: film_in_category_comedy, Documentary: film_in_category_documentary,
                 Drama: film_in_category_drama, Family: film_in_category_family,
                 Foreign: film_in_category_foreign, Games: film_in_category_games,
                 Horror: film_in_category_horror, Music: film_in_category_music,
                 New: film_in_category_new, Sci-Fi: film_in_category_scifi,
                 Sports: film_in_category_sports, Travel: film_in_category_travel}

tables:
  dim_date:
    permanent: true
    from:
      calendar:
        first: 2000-01-01
        days: 3650
        cover: {rental: [rental_date, return_date]}
        locale: $locale
        formats: {date_short: short, date_medium: medium, date_long: long, date_full: full,
                  day_name: EEEE, day_abbreviation: E, day_in_week: e, week_in_year: w, week_in_month: W,
                  month_name: MMMM, month_abbreviation: MMM}
    select:
      - date_key: year(date) * 10000 + month(date) * 100 + day(date)
      - [date_value: date, date_short, date_medium, date_long, date_full]
      - [day_in_year: day_of_year(date), day_in_month: day(date), day_name, day_abbreviation]
      - [week_in_year: week_in_year::int, week_in_month: week_in_month::int]
      - [month_number: month(date), month_name, month_abbreviation]
      - year2: lpad(year(date) % 100, 2, '0')
      - year4: year(date)
      - quarter_name: concat('Q', quarter(date))
      - quarter_number: quarter(date)
      - is_first_day_in_week: if(day_in_week = '1', 'yes', 'no')
      - is_last_day_in_week: if(day_in_week = '7', 'yes', 'no')
      - is_first_day_in_month: if(day(date) = 1, 'yes', 'no')
      - is_last_day_in_month: if(date = last_day(date), 'yes', 'no')
      - year_quarter: concat(year(date), '-Q', quarter(date))
      - year_month_number: concat(year(date), '-', lpad(month(date), 2, '0'))
      - year_month_abbreviation: concat(year(date), '-', month_abbreviation)
    merge: {key: date_key, keep: latest, names: {sk: ""}}

  dim_time:
    permanent: true
    from: {clock: {seconds: 1}}
    select:
      time_key: hour(time) * 10000 + minute(time) * 100 + second(time)
      time_value: time
      hours24: hour(time)
      hours12: hour(time) % 12
      minutes: minute(time)
      seconds: second(time)
      am_pm: if(hour(time) < 12, 'AM', 'PM')
    merge: {key: time_key, keep: latest, names: {sk: ""}}

  dim_staff:
    from: staff
    select:
      - [staff_id, staff_last_update: last_update]
      - staff_first_name: nullif(first_name, '')
      - staff_last_name: nullif(last_name, '')
      - staff_store_id: store_id
      - staff_active: &yes_or_no CASE WHEN lower(active) IN ('1', 'true', 'y') THEN 'Yes'
                                      WHEN lower(active) IN ('0', 'false', 'n') THEN 'No' END
    merge:
      key: staff_id
      changed_at: staff_last_update
      <<: &history {first_valid_from: 1900-01-01, open_end: 2199-12-31}
      names: {sk: staff_key, version: staff_version_number,
              valid_from: staff_valid_from, valid_to: staff_valid_through}

  dim_customer:
    from: customer
    steps:
      - &find_address
        lookup:
          table: places
          on: address_id
          take: [address, district, postal_code, phone, city, country,
                 address_update, city_update, country_update]
    select:
      - [customer_id, customer_last_update: last_update]
      - customer_first_name: nullif(first_name, '')
      - customer_last_name: nullif(last_name, '')
      - customer_email: nullif(email, '')
      - customer_active: *yes_or_no
      - [customer_created: create_date, customer_address: address, customer_district: district,
         customer_postal_code: postal_code, customer_phone_number: phone,
         customer_city: city, customer_country: country]
    merge:
      key: customer_id
      changed_at: [customer_last_update, address_update, city_update, country_update]
      <<: *history
      names: {sk: customer_key, version: customer_version_number,
              valid_from: customer_valid_from, valid_to: customer_valid_through}

  dim_store:
    from: store
    steps:
      - *find_address
      - lookup: {table: staff, on: manager_staff_id=staff_id,
                 take: [first_name, last_name, manager_update: last_update]}
    select:
      - [store_id, store_last_update: last_update, store_address: address, store_district: district,
         store_postal_code: postal_code, store_phone_number: phone, store_city: city,
         store_country: country, store_manager_staff_id: manager_staff_id]
      - store_manager_first_name: nullif(first_name, '')
      - store_manager_last_name: nullif(last_name, '')
    merge:
      key: store_id
      changed_at: [store_last_update, address_update, city_update, country_update, manager_update]
      <<: *history
      names: {sk: store_key, version: store_version_number,
              valid_from: store_valid_from, valid_to: store_valid_through}

  dim_actor:
    from: actor
    select:
      - [actor_id, actor_last_update: last_update]
      - actor_last_name: nullif(last_name, '')
      - actor_first_name: nullif(first_name, '')
    merge: {key: actor_id, keep: latest, names: {sk: actor_key}}

  dim_film:
    from: film
    steps:
      - lookup: {table: language, on: language_id, take: {language: name, language_update: last_update}}
      - lookup: {table: language, on: original_language_id=language_id,
                 take: {original_language: name, original_language_update: last_update}}
      - join: {table: feature_flags, on: film_id, how: left}
      - join: {table: category_flags, on: film_id, how: left}
    select:
      - [film_id, film_last_update: last_update]
      - film_title: nullif(title, '')
      - film_description: nullif(description, '')
      - film_release_year: release_year
      - film_language: nullif(language, '')
      - film_original_language: coalesce(nullif(original_language, ''), 'Not Applicable')
      - [film_rental_duration: rental_duration, film_rental_rate: rental_rate, film_duration: length,
         film_replacement_cost: replacement_cost]
      - film_rating_code: nullif(rating, '')
      - film_rating_text: CASE rating WHEN 'G' THEN 'General Audiences'
                                      WHEN 'PG' THEN 'Parental Guidance Suggested'
                                      WHEN 'PG-13' THEN 'Parents Strongly Cautioned'
                                      WHEN 'R' THEN 'Restricted'
                                      WHEN 'NC-17' THEN 'No One Under 17 Admitted'
                                      ELSE 'Not Yet Rated' END
      - [film_has_*, film_in_category_*]
    merge:
      key: film_id
      changed_at: [film_last_update, language_update, original_language_update, category_update]
      <<: *history
      names: {sk: film_key, version: film_version_number,
              valid_from: film_valid_from, valid_to: film_valid_through}

  # Today's cast for the current version of each film. Closed versions keep theirs.
  dim_film_actor_bridge:
    from: film_actor
    steps:
      - lookup:
          table:
            from: film_actor
            steps: [group: {by: film_id, into: {actors: count(*)}}]
            select: [film_id, actor_weighting_factor: "(1.0 / actors)::decimal(7,6)"]
          on: film_id
          take: actor_weighting_factor
      - lookup: {table: dim_film, on: film_id, take: film_key}
      - lookup: {table: dim_actor, on: actor_id, take: actor_key}
      - union:
          from: {stored: dim_film_actor_bridge}
          steps:
            - join: {table: dim_film, where: film_valid_through < '2199-12-31', on: film_key, how: semi}
    select: [film_key, actor_key, actor_weighting_factor]
    replace:

  fact_rental:
    from: rental
    after: [dim_date, dim_time]
    steps:
      - lookup: {table: inventory, on: inventory_id, take: [film_id, store_id]}
      - lookup: {table: dim_customer, on: customer_id, at: rental_date, take: customer_key}
      - lookup: {table: dim_staff, on: staff_id, at: rental_date, take: staff_key}
      - lookup: {table: dim_film, on: film_id, at: rental_date, take: film_key}
      - lookup: {table: dim_store, on: store_id, at: rental_date, take: store_key}
    select:
      - [rental_id, customer_key, staff_key, film_key, store_key]
      - rental_date_key: coalesce(year(rental_date) * 10000 + month(rental_date) * 100 + day(rental_date), 0)
      - return_date_key: coalesce(year(return_date) * 10000 + month(return_date) * 100 + day(return_date), 0)
      - rental_time_key: hour(rental_date) * 10000 + minute(rental_date) * 100 + second(rental_date)
      - count_returns: (return_date IS NOT NULL)::tinyint
      - count_rentals: 1::tinyint
      - rental_duration: datediff('second', rental_date, return_date)
      - rental_last_update: last_update
    merge: {key: rental_id, keep: latest, order_by: rental_last_update, names: {sk: ""}}
