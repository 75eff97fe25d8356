"""The functions that a query may call, which are those that only compute.

The list is the same for every dialect. An engine that lacks one of them reports that itself.
"""

_GROUPS = {
    "aggregate": """
        any_value approx_count_distinct approx_percentile approx_quantile arg_max arg_min argmax argmin
        array_agg avg bit_and bit_or bool_and bool_or collect_list collect_set corr count count_if countif
        covar_pop covar_samp entropy every first geomean group_concat grouping grouping_id histogram
        json_agg json_arrayagg json_object_agg json_objectagg jsonb_agg jsonb_object_agg kurtosis last list
        listagg mad max max_by mean median min min_by mode percentile percentile_approx percentile_cont
        percentile_disc product quantile quantile_cont quantile_disc regr_avgx regr_avgy regr_count
        regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy skewness std stddev stddev_pop
        stddev_samp string_agg sum try_avg try_sum var_pop var_samp variance
    """,
    "window": """
        cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number
    """,
    "choice": """
        all any cast coalesce convert exists greatest if iff ifnull isnull isnotnull least nanvl not nullif
        nvl nvl2 row some try_cast typeof
    """,
    "number": """
        abs acos asin atan atan2 bround cbrt ceil ceiling cos degrees div exp floor isfinite isinf isnan ln
        log log10 log1p log2 mod pi pmod pow power radians rand random round round_even sign sin sqrt tan
        to_number trunc truncate try_divide try_to_number width_bucket
    """,
    "text": """
        ascii btrim char char_length character_length chr concat concat_ws contains ends_with endswith field
        find_in_set format format_number format_string hash initcap instr jaro_winkler_similarity lcase left
        len length levenshtein locate lower lpad ltrim md5 mid nfc_normalize normalize octet_length overlay
        position prefix printf regexp regexp_count regexp_extract regexp_extract_all regexp_full_match
        regexp_instr regexp_like regexp_match regexp_matches regexp_replace regexp_split_to_array
        regexp_split_to_table regexp_substr repeat replace reverse right rlike rpad rtrim soundex split
        split_part starts_with startswith str_split string_split string_to_array strip_accents strpos substr
        substring substring_index suffix to_char translate trim ucase upper
    """,
    "time": """
        add_months adddate age convert_timezone convert_tz curdate current_date current_time
        current_timestamp date date_add date_bin date_diff date_format date_from_parts date_part date_sub
        date_trunc dateadd datediff datepart datetrunc day dayname dayofmonth dayofweek dayofyear epoch
        epoch_ms extract from_days from_unixtime from_utc_timestamp hour isodow isoyear justify_days
        justify_interval last_day localtime localtimestamp make_date make_interval make_time make_timestamp
        makedate minute month monthname months_between next_day now period_add period_diff quarter
        sec_to_time second str_to_date strftime strptime subdate time time_bucket time_format time_to_sec
        timediff timestamp timestampadd timestampdiff timezone to_date to_days to_hours to_minutes to_months
        to_seconds to_timestamp to_utc_timestamp to_years today try_strptime try_to_date try_to_timestamp
        unix_timestamp utc_date utc_timestamp week weekday weekofyear year yearweek
    """,
    "collection": """
        array array_contains array_distinct array_join array_length array_max array_min array_position
        array_size array_sort array_to_string cardinality element_at explode explode_outer flatten
        generate_series list_aggregate list_contains list_distinct list_extract list_sort list_value map
        map_keys map_values named_struct posexplode range sequence size slice sort_array stack struct
        struct_extract struct_pack try_element_at unnest
    """,
    "json": """
        from_json get_json_object json json_array json_array_elements json_array_elements_text
        json_array_length json_build_array json_build_object json_contains json_each json_each_text
        json_extract json_extract_path json_extract_path_text json_extract_string json_keys json_length
        json_object json_object_keys json_type json_typeof json_unquote json_valid json_value
        jsonb_array_elements jsonb_array_elements_text jsonb_array_length jsonb_build_array
        jsonb_build_object jsonb_each jsonb_each_text jsonb_extract_path jsonb_extract_path_text
        jsonb_object_keys jsonb_typeof row_to_json to_json to_jsonb
    """,
    "rarer": """
        addtime array_reverse_sort daterange datesub elt int4range list_avg list_max list_min
        list_reverse_sort list_sum maketime numrange strcmp subtime tsrange weighted_avg
    """,
    "table": """
        columns
    """,
}
ALLOWED_FUNCTIONS = frozenset(name for names in _GROUPS.values() for name in names.split())
