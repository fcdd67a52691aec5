"""The built-in functions that change nothing, take no lock, do not sleep, and reach no file or other server.

To add one, put its name under each database that has it built in. Elsewhere that name could be anyone's function.
"""

from functools import lru_cache

from workspaces.policy.sql import lexing

_EVERYWHERE = """
    count sum avg min max row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value
    nth_value coalesce nullif cast abs round ceil ceiling floor mod power pow sqrt exp ln log log10 sign pi sin cos tan
    asin acos atan atan2 degrees radians lower upper length substr substring trim ltrim rtrim replace concat concat_ws
    date time current_date current_time current_timestamp
"""
_EVERYWHERE_BUT_SQLITE = """
    extract position left right lpad rpad reverse repeat ascii char_length character_length octet_length bit_length
    greatest least now stddev stddev_pop stddev_samp variance var_pop var_samp bit_and bit_or grouping md5 version
    regexp_replace regexp_like regexp_substr regexp_instr localtime localtimestamp current_user
"""
_POSTGRES = """
    array_agg string_agg bool_and bool_or every corr covar_pop covar_samp percentile_cont percentile_disc mode
    json_agg jsonb_agg json_object_agg jsonb_object_agg trunc cbrt div gcd lcm width_bucket random gen_random_uuid
    age date_part date_trunc date_bin make_date make_time make_timestamp make_timestamptz make_interval to_char to_date
    to_number to_timestamp timezone clock_timestamp statement_timestamp transaction_timestamp justify_interval isfinite
    btrim chr initcap format overlay split_part strpos starts_with translate to_hex encode decode sha256 quote_ident
    quote_literal regexp_match regexp_matches regexp_count regexp_split_to_array regexp_split_to_table string_to_array
    array_to_string array_length array_lower array_upper array_position array_append array_prepend array_cat
    array_remove cardinality unnest generate_series generate_subscripts num_nulls num_nonnulls
    to_json to_jsonb row_to_json array_to_json json_build_object jsonb_build_object json_build_array jsonb_build_array
    json_array_length jsonb_array_length json_array_elements jsonb_array_elements json_array_elements_text
    jsonb_array_elements_text json_each jsonb_each json_each_text jsonb_each_text json_object_keys jsonb_object_keys
    json_extract_path jsonb_extract_path json_extract_path_text jsonb_extract_path_text json_typeof jsonb_typeof
    jsonb_pretty jsonb_set jsonb_strip_nulls jsonb_path_query jsonb_path_query_first jsonb_path_exists
    to_tsvector to_tsquery plainto_tsquery websearch_to_tsquery ts_rank daterange tsrange tstzrange int4range numrange
    current_database current_schema pg_typeof pg_size_pretty pg_relation_size pg_table_size pg_indexes_size
    pg_total_relation_size pg_database_size pg_column_size format_type obj_description col_description
    pg_get_indexdef pg_get_constraintdef pg_get_viewdef
"""
_MYSQL = """
    if ifnull isnull group_concat any_value std truncate log2 rand uuid convert format field find_in_set instr locate
    lcase ucase mid substring_index hex unhex sha1 sha2 crc32 to_base64 from_base64 strcmp space database schema user
    curdate curtime sysdate utc_date utc_timestamp year quarter month week day hour minute second weekday yearweek
    dayname monthname dayofmonth dayofweek dayofyear last_day adddate subdate date_add date_sub datediff timediff
    timestampadd timestampdiff date_format time_format str_to_date from_unixtime unix_timestamp convert_tz to_days
    json_extract json_unquote json_object json_array json_arrayagg json_objectagg json_contains json_keys json_length
    json_type json_valid match against
"""
_SQLITE = """
    ifnull iif total group_concat string_agg instr printf format char unicode hex unhex quote typeof random log2 trunc
    octet_length like glob likely unlikely datetime julianday strftime unixepoch timediff sqlite_version
    json json_array json_array_length json_extract json_object json_type json_valid json_quote json_set json_insert
    json_replace json_remove json_patch json_group_array json_group_object json_each json_tree
    pragma_table_info pragma_table_list pragma_index_list pragma_index_info pragma_foreign_key_list
"""
_TSQL = "len isnull iif convert try_cast try_convert getdate getutcdate dateadd datediff datepart year month day top"
_WAREHOUSES = """
    if iff ifnull nvl try_cast safe_cast array_agg string_agg listagg any_value count_if countif approx_count_distinct
    median date_trunc date_add date_sub date_diff dateadd datediff to_char to_date year month day split split_part
    unnest
"""

# Other words that a parenthesis can follow.
KEYWORDS_AND_TYPES = frozenset(
    """select from where join on using and or not in exists any all some as by having union intersect except distinct
    case when then else between like ilike is to over filter group values row array lateral limit offset materialized
    rollup cube sets zone interval qualify char character varying varchar nvarchar numeric decimal float bit binary
    timestamp timestamptz datetime""".split()  # noqa: SIM905
)


@lru_cache
def harmless(dialect: str) -> frozenset[str]:
    if dialect == "sqlite":
        return frozenset(f"{_EVERYWHERE} {_SQLITE}".split())
    families = [(lexing.POSTGRES_FAMILY, _POSTGRES), (lexing.MYSQL_FAMILY, _MYSQL), (lexing.TSQL_FAMILY, _TSQL)]
    own = next((names for family, names in families if dialect in family), _WAREHOUSES)
    return frozenset(f"{_EVERYWHERE} {_EVERYWHERE_BUT_SQLITE} {own}".split())
