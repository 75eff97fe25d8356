"""Held-out dialogues about following a subject. Model-written and model-labelled."""

import numpy as np
import pandas as pd
from follow_up_cases import CHANGE, FIRST, FOLLOW_UP, Case, Tables


def _dates(rng: np.random.Generator, count: int) -> pd.DatetimeIndex:
    """Sorted days from 1 August to 15 November 2026."""
    return pd.Timestamp("2026-08-01") + pd.to_timedelta(np.sort(rng.integers(0, 107, count)), unit="D")


def podcasts() -> Tables:
    rng = np.random.default_rng(411)
    shows = pd.DataFrame(
        [
            (1, "Night Ledger", "crime", "Priya Raman", 2019, 48200),
            (2, "Small Orbits", "science", "Tom Ekdahl", 2021, 31500),
            (3, "Half Baked", "comedy", "Joy Mensah", 2023, 12900),
            (4, "Dust and Crowns", "history", "Elena Voss", 2017, 56700),
            (5, "Cold Trail", "crime", "Marcus Bell", 2022, 22400),
            (6, "Petri Talk", "science", "Hana Sato", 2024, 6100),
            (7, "Loose Buttons", "comedy", "Owen Pryce", 2018, 39800),
            (8, "Salt Roads", "history", "Farid Nasser", 2025, 9400),
            (9, "The Alibi Hour", "crime", "Greta Lund", 2020, 17300),
            (10, "Deep Field", "science", "Luis Ortega", 2016, 27600),
        ],
        columns=["show_id", "show_name", "genre", "host", "launch_year", "subscribers"],
    )
    count = 120
    episodes = pd.DataFrame(
        {
            "episode_id": range(1, count + 1),
            "show_id": rng.integers(1, 11, count),
            "released_on": _dates(rng, count),
            "length_minutes": rng.integers(18, 96, count),
            "downloads": rng.integers(400, 9000, count),
        }
    )
    return {"shows": shows, "episodes": episodes}


def laboratory() -> Tables:
    rng = np.random.default_rng(527)
    instruments = pd.DataFrame(
        [
            (1, "Kestrel", "microscope", "B12", 45, 2020),
            (2, "Osprey", "microscope", "B14", 80, 2024),
            (3, "Heron", "spectrometer", "C03", 65, 2018),
            (4, "Plover", "centrifuge", "A07", 12, 2021),
            (5, "Merlin", "sequencer", "C03", 140, 2023),
            (6, "Wren", "centrifuge", "B12", 18, 2015),
            (7, "Condor", "spectrometer", "C03", 95, 2022),
            (8, "Ibis", "microscope", "A07", 30, 2017),
            (9, "Puffin", "spectrometer", "B14", 110, 2025),
        ],
        columns=["instrument_id", "instrument_name", "category", "room", "hourly_rate", "year_installed"],
    )
    researchers = pd.DataFrame(
        [
            (1, "Amara Diallo", "Genetics", "postdoc"),
            (2, "Ben Kowalski", "Materials", "student"),
            (3, "Chloe Martin", "Immunology", "professor"),
            (4, "Dev Kapoor", "Genetics", "student"),
            (5, "Eva Novak", "Materials", "postdoc"),
            (6, "Felix Brandt", "Immunology", "student"),
            (7, "Gina Russo", "Genetics", "professor"),
            (8, "Hugo Silva", "Materials", "student"),
        ],
        columns=["researcher_id", "researcher_name", "team", "position"],
    )
    count = 140
    bookings = pd.DataFrame(
        {
            "booking_id": range(1, count + 1),
            "instrument_id": rng.integers(1, 10, count),
            "researcher_id": rng.integers(1, 9, count),
            "booking_date": _dates(rng, count),
            "hours": rng.integers(1, 10, count),
        }
    )
    return {"instruments": instruments, "researchers": researchers, "bookings": bookings}


def translations() -> Tables:
    rng = np.random.default_rng(638)
    count = 90
    jobs = pd.DataFrame(
        {
            "job_code": [f"TR-{number}" for number in range(301, 301 + count)],
            "client": rng.choice(["Norvik", "Bellamy", "Quillon", "Tessera", "Ardent"], count),
            "language": rng.choice(["German", "French", "Japanese", "Spanish"], count),
            "translator": rng.choice(["Ines", "Karl", "Mei", "Noor", "Pavel", "Rosa"], count),
            "received_on": _dates(rng, count),
            "words": rng.choice(np.arange(300, 9000, 10), count, replace=False),
            "status": rng.choice(["delivered", "in progress", "cancelled"], count, p=[0.6, 0.28, 0.12]),
        }
    )
    return {"jobs": jobs}


def animal_clinic() -> Tables:
    rng = np.random.default_rng(751)
    animals = pd.DataFrame(
        [
            (1, "초코", "강아지", 7, 6.4, "김서연"),
            (2, "나비", "고양이", 3, 4.1, "박준호"),
            (3, "두부", "강아지", 2, 3.2, "이하은"),
            (4, "호두", "고양이", 11, 5.8, "최민재"),
            (5, "몽실", "토끼", 4, 1.7, "정유진"),
            (6, "장군", "강아지", 9, 27.5, "한도윤"),
            (7, "루루", "고양이", 6, 6.9, "오지우"),
            (8, "콩떡", "토끼", 1, 1.2, "윤태경"),
            (9, "해피", "강아지", 14, 9.3, "서미라"),
            (10, "까미", "고양이", 8, 3.6, "강현수"),
            (11, "뭉치", "강아지", 5, 12.8, "임수빈"),
        ],
        columns=["동물번호", "이름", "종류", "나이", "체중_kg", "보호자"],
    )
    count = 110
    visits = pd.DataFrame(
        {
            "진료번호": range(1, count + 1),
            "동물번호": rng.integers(1, 12, count),
            "진료일": _dates(rng, count),
            "진료항목": rng.choice(["예방접종", "건강검진", "피부치료", "치과치료"], count),
            "진료비": rng.integers(20, 240, count) * 1000,
        }
    )
    return {"동물": animals, "진료": visits}


def elevators() -> Tables:
    rng = np.random.default_rng(853)
    buildings = pd.DataFrame(
        [
            (1, "한빛타워", "마포구", 24, 2011, 6, "조성민"),
            (2, "누리빌딩", "송파구", 12, 1998, 3, "배은지"),
            (3, "가람센터", "마포구", 9, 2004, 2, "문재혁"),
            (4, "미르타워", "강남구", 35, 2019, 10, "신다혜"),
            (5, "솔빛플라자", "송파구", 18, 2015, 5, "권오준"),
            (6, "다온빌딩", "강남구", 7, 1993, 1, "홍세린"),
            (7, "아라센터", "마포구", 16, 2021, 4, "유병철"),
            (8, "새길타워", "송파구", 29, 2008, 8, "남지안"),
            (9, "도담빌딩", "강남구", 14, 2001, 3, "송기훈"),
            (10, "이음스퀘어", "마포구", 21, 1996, 7, "차예원"),
        ],
        columns=["건물번호", "건물명", "지역", "층수", "준공연도", "승강기대수", "관리소장"],
    )
    count = 130
    faults = pd.DataFrame(
        {
            "접수번호": range(1, count + 1),
            "건물번호": rng.integers(1, 11, count),
            "접수일": _dates(rng, count),
            "증상": rng.choice(["문끼임", "소음", "급정지", "버튼불량"], count),
            "수리시간_분": rng.integers(15, 300, count),
        }
    )
    return {"건물": buildings, "승강기고장": faults}


def backups() -> Tables:
    rng = np.random.default_rng(964)
    servers = pd.DataFrame(
        [
            (1, "atlas", "Ubuntu", "Seoul", 64, 16),
            (2, "boreas", "Windows", "Busan", 32, 8),
            (3, "ceres", "Ubuntu", "Busan", 128, 24),
            (4, "draco", "Debian", "Seoul", 16, 4),
            (5, "electra", "Ubuntu", "Seoul", 96, 48),
            (6, "fornax", "Windows", "Seoul", 256, 32),
            (7, "gemma", "Debian", "Daejeon", 8, 2),
            (8, "hydra", "Ubuntu", "Daejeon", 48, 12),
            (9, "indus", "Windows", "Busan", 192, 64),
        ],
        columns=["server_id", "server_name", "os", "location", "memory_gb", "cpu_cores"],
    )
    count = 135
    runs = pd.DataFrame(
        {
            "backup_id": range(1, count + 1),
            "server_id": rng.integers(1, 10, count),
            "backup_date": _dates(rng, count),
            "size_gb": rng.integers(5, 480, count),
            "duration_min": rng.integers(4, 150, count),
            "result": rng.choice(["success", "failed"], count, p=[0.76, 0.24]),
        }
    )
    return {"servers": servers, "backups": runs}


EPISODES = "episodes JOIN shows USING (show_id)"
BOOKINGS = "bookings JOIN instruments USING (instrument_id) JOIN researchers USING (researcher_id)"
VISITS = "진료 JOIN 동물 USING (동물번호)"
FAULTS = "승강기고장 JOIN 건물 USING (건물번호)"
BACKUPS = "backups JOIN servers USING (server_id)"

SMALLEST_SHOW = "(SELECT arg_min(show_id, subscribers) FROM shows)"
BUSIEST_RESEARCHER = "(SELECT researcher_id FROM bookings GROUP BY 1 ORDER BY sum(hours) DESC LIMIT 1)"
LARGEST_JAPANESE_JOB = "(SELECT arg_max(job_code, words) FROM jobs WHERE language = 'Japanese')"
OLDEST_ANIMAL = "(SELECT arg_max(동물번호, 나이) FROM 동물)"
MOST_FAULTS = "(SELECT 건물번호 FROM 승강기고장 GROUP BY 1 ORDER BY count(*) DESC LIMIT 1)"
SMALLEST_SERVER = "(SELECT arg_min(server_id, memory_gb) FROM servers)"

CASES = [
    Case(
        "en-podcasts-named",
        podcasts,
        [
            (FIRST, "Who hosts Small Orbits?", "SELECT host FROM shows WHERE show_name = 'Small Orbits'"),
            (
                FOLLOW_UP,
                "how many subscribers?",
                "SELECT subscribers FROM shows WHERE show_name = 'Small Orbits'",
            ),
            (FOLLOW_UP, "and Cold Trail?", "SELECT subscribers FROM shows WHERE show_name = 'Cold Trail'"),
            (
                FOLLOW_UP,
                "How many episodes did it put out in October?",
                f"SELECT count(*) FROM {EPISODES} WHERE show_name = 'Cold Trail' AND month(released_on) = 10",
            ),
            (CHANGE, "Which show launched first?", "SELECT arg_min(show_name, launch_year) FROM shows"),
        ],
    ),
    Case(
        "en-podcasts-lowest",
        podcasts,
        [
            (
                FIRST,
                "which show has the fewest subscribers",
                "SELECT arg_min(show_name, subscribers) FROM shows",
            ),
            (
                FOLLOW_UP,
                "What's its average episode length?",
                f"SELECT avg(length_minutes) FROM episodes WHERE show_id = {SMALLEST_SHOW}",
            ),
            (
                FOLLOW_UP,
                "Did it launch after 2022?",
                f"SELECT launch_year > 2022 FROM shows WHERE show_id = {SMALLEST_SHOW}",
            ),
            (
                FOLLOW_UP,
                "ok, downloads so far, added up?",
                f"SELECT sum(downloads) FROM episodes WHERE show_id = {SMALLEST_SHOW}",
            ),
            (
                CHANGE,
                "How many episodes came out in September across all shows?",
                "SELECT count(*) FROM episodes WHERE month(released_on) = 9",
            ),
        ],
    ),
    Case(
        "en-podcasts-set",
        podcasts,
        [
            (FIRST, "List our crime shows please", "SELECT show_name FROM shows WHERE genre = 'crime'"),
            (
                FOLLOW_UP,
                "Which of those have over 20,000 subscribers?",
                "SELECT show_name FROM shows WHERE genre = 'crime' AND subscribers > 20000",
            ),
            (
                FOLLOW_UP,
                "who hosts them",
                "SELECT host FROM shows WHERE genre = 'crime' AND subscribers > 20000",
            ),
            (
                CHANGE,
                "Which shows started in 2024 or later?",
                "SELECT show_name FROM shows WHERE launch_year >= 2024",
            ),
            (
                FOLLOW_UP,
                "How many episodes do they have between them?",
                f"SELECT count(*) FROM {EPISODES} WHERE launch_year >= 2024",
            ),
        ],
    ),
    Case(
        "en-laboratory-period",
        laboratory,
        [
            (
                FIRST,
                "How many hours was Heron booked for in September?",
                f"SELECT sum(hours) FROM {BOOKINGS} "
                "WHERE instrument_name = 'Heron' AND month(booking_date) = 9",
            ),
            (
                FOLLOW_UP,
                "October?",
                f"SELECT sum(hours) FROM {BOOKINGS} "
                "WHERE instrument_name = 'Heron' AND month(booking_date) = 10",
            ),
            (
                FOLLOW_UP,
                "Same thing for Kestrel",
                f"SELECT sum(hours) FROM {BOOKINGS} "
                "WHERE instrument_name = 'Kestrel' AND month(booking_date) = 10",
            ),
            (
                FOLLOW_UP,
                "remind me what room that one's in",
                "SELECT room FROM instruments WHERE instrument_name = 'Kestrel'",
            ),
            (
                CHANGE,
                "How many bookings has the Genetics team made?",
                f"SELECT count(*) FROM {BOOKINGS} WHERE team = 'Genetics'",
            ),
        ],
    ),
    Case(
        "en-laboratory-highest",
        laboratory,
        [
            (
                FIRST,
                "Who has booked the most hours?",
                f"SELECT researcher_name FROM researchers WHERE researcher_id = {BUSIEST_RESEARCHER}",
            ),
            (
                FOLLOW_UP,
                "which team?",
                f"SELECT team FROM researchers WHERE researcher_id = {BUSIEST_RESEARCHER}",
            ),
            (
                FOLLOW_UP,
                "How many bookings did that person have in August?",
                "SELECT count(*) FROM bookings "
                f"WHERE researcher_id = {BUSIEST_RESEARCHER} AND month(booking_date) = 8",
            ),
            (
                FOLLOW_UP,
                "and this month so far",
                "SELECT count(*) FROM bookings "
                f"WHERE researcher_id = {BUSIEST_RESEARCHER} AND month(booking_date) = 11",
            ),
            (CHANGE, "Overall, how long is a booking on average?", "SELECT avg(hours) FROM bookings"),
        ],
    ),
    Case(
        "en-laboratory-difference",
        laboratory,
        [
            (
                FIRST,
                "What's the hourly rate on Osprey?",
                "SELECT hourly_rate FROM instruments WHERE instrument_name = 'Osprey'",
            ),
            (
                FOLLOW_UP,
                "How much more is that than Ibis?",
                "SELECT (SELECT hourly_rate FROM instruments WHERE instrument_name = 'Osprey') "
                "- (SELECT hourly_rate FROM instruments WHERE instrument_name = 'Ibis')",
            ),
            (
                CHANGE,
                "What instruments do we have in room C03?",
                "SELECT instrument_name FROM instruments WHERE room = 'C03'",
            ),
            (
                FOLLOW_UP,
                "just the spectrometers",
                "SELECT instrument_name FROM instruments WHERE room = 'C03' AND category = 'spectrometer'",
            ),
            (
                FOLLOW_UP,
                "which one's newer?",
                "SELECT arg_max(instrument_name, year_installed) FROM instruments "
                "WHERE room = 'C03' AND category = 'spectrometer'",
            ),
        ],
    ),
    Case(
        "en-translations-narrowing",
        translations,
        [
            (
                FIRST,
                "How many jobs have we had from Norvik?",
                "SELECT count(*) FROM jobs WHERE client = 'Norvik'",
            ),
            (
                FOLLOW_UP,
                "how many of those are delivered",
                "SELECT count(*) FROM jobs WHERE client = 'Norvik' AND status = 'delivered'",
            ),
            (
                FOLLOW_UP,
                "And how many words does that come to?",
                "SELECT sum(words) FROM jobs WHERE client = 'Norvik' AND status = 'delivered'",
            ),
            (
                FOLLOW_UP,
                "What about Bellamy?",
                "SELECT sum(words) FROM jobs WHERE client = 'Bellamy' AND status = 'delivered'",
            ),
            (
                CHANGE,
                "Which translator has been given the most jobs?",
                "SELECT translator FROM jobs GROUP BY 1 ORDER BY count(*) DESC LIMIT 1",
            ),
        ],
    ),
    Case(
        "en-translations-highest",
        translations,
        [
            (FIRST, "Which Japanese job has the highest word count?", f"SELECT {LARGEST_JAPANESE_JOB}"),
            (
                FOLLOW_UP,
                "Who's the client?",
                f"SELECT client FROM jobs WHERE job_code = {LARGEST_JAPANESE_JOB}",
            ),
            (
                FOLLOW_UP,
                "has that job been delivered yet?",
                f"SELECT status = 'delivered' FROM jobs WHERE job_code = {LARGEST_JAPANESE_JOB}",
            ),
            (
                FOLLOW_UP,
                "who was it assigned to",
                f"SELECT translator FROM jobs WHERE job_code = {LARGEST_JAPANESE_JOB}",
            ),
            (
                CHANGE,
                "How many jobs did we receive last month?",
                "SELECT count(*) FROM jobs WHERE month(received_on) = 10",
            ),
        ],
    ),
    Case(
        "en-translations-period",
        translations,
        [
            (
                FIRST,
                "Need the number of jobs Mei received in August",
                "SELECT count(*) FROM jobs WHERE translator = 'Mei' AND month(received_on) = 8",
            ),
            (
                FOLLOW_UP,
                "now September",
                "SELECT count(*) FROM jobs WHERE translator = 'Mei' AND month(received_on) = 9",
            ),
            (
                FOLLOW_UP,
                "and for Rosa?",
                "SELECT count(*) FROM jobs WHERE translator = 'Rosa' AND month(received_on) = 9",
            ),
            (
                FOLLOW_UP,
                "Which of hers had the most words that month?",
                "SELECT arg_max(job_code, words) FROM jobs "
                "WHERE translator = 'Rosa' AND month(received_on) = 9",
            ),
            (
                CHANGE,
                "Out of all our jobs, how many got cancelled?",
                "SELECT count(*) FROM jobs WHERE status = 'cancelled'",
            ),
        ],
    ),
    Case(
        "ko-clinic-named",
        animal_clinic,
        [
            (FIRST, "초코 몇 살이야?", "SELECT 나이 FROM 동물 WHERE 이름 = '초코'"),
            (FOLLOW_UP, "몸무게는?", "SELECT 체중_kg FROM 동물 WHERE 이름 = '초코'"),
            (FOLLOW_UP, "그럼 호두는?", "SELECT 체중_kg FROM 동물 WHERE 이름 = '호두'"),
            (
                FOLLOW_UP,
                "걔 지금까지 진료비 얼마 나왔어?",
                f"SELECT sum(진료비) FROM {VISITS} WHERE 이름 = '호두'",
            ),
            (
                CHANGE,
                "9월에 병원에서 한 예방접종은 몇 건이야?",
                "SELECT count(*) FROM 진료 WHERE 진료항목 = '예방접종' AND month(진료일) = 9",
            ),
        ],
    ),
    Case(
        "ko-clinic-highest",
        animal_clinic,
        [
            (FIRST, "나이가 제일 많은 동물이 누구예요?", "SELECT arg_max(이름, 나이) FROM 동물"),
            (
                FOLLOW_UP,
                "보호자 성함 좀 알려주세요",
                f"SELECT 보호자 FROM 동물 WHERE 동물번호 = {OLDEST_ANIMAL}",
            ),
            (
                FOLLOW_UP,
                "그 아이 10월에 진료 몇 번 받았나요?",
                f"SELECT count(*) FROM 진료 WHERE 동물번호 = {OLDEST_ANIMAL} AND month(진료일) = 10",
            ),
            (
                FOLLOW_UP,
                "8월에는요?",
                f"SELECT count(*) FROM 진료 WHERE 동물번호 = {OLDEST_ANIMAL} AND month(진료일) = 8",
            ),
            (CHANGE, "전체 진료의 건당 평균 진료비는 얼마예요?", "SELECT avg(진료비) FROM 진료"),
        ],
    ),
    Case(
        "ko-clinic-set",
        animal_clinic,
        [
            (FIRST, "고양이들 이름 뽑아줘", "SELECT 이름 FROM 동물 WHERE 종류 = '고양이'"),
            (FOLLOW_UP, "그중 5살 넘는 애들만", "SELECT 이름 FROM 동물 WHERE 종류 = '고양이' AND 나이 > 5"),
            (
                FOLLOW_UP,
                "걔네 평균 체중은?",
                "SELECT avg(체중_kg) FROM 동물 WHERE 종류 = '고양이' AND 나이 > 5",
            ),
            (
                FOLLOW_UP,
                "누가 제일 어려?",
                "SELECT arg_min(이름, 나이) FROM 동물 WHERE 종류 = '고양이' AND 나이 > 5",
            ),
            (CHANGE, "등록된 강아지는 몇 마리야?", "SELECT count(*) FROM 동물 WHERE 종류 = '강아지'"),
        ],
    ),
    Case(
        "ko-elevators-named",
        elevators,
        [
            (FIRST, "한빛타워 몇 층짜리지?", "SELECT 층수 FROM 건물 WHERE 건물명 = '한빛타워'"),
            (
                FOLLOW_UP,
                "거기 승강기 고장 몇 건 접수됐어?",
                f"SELECT count(*) FROM {FAULTS} WHERE 건물명 = '한빛타워'",
            ),
            (
                FOLLOW_UP,
                "그중에 소음 건은?",
                f"SELECT count(*) FROM {FAULTS} WHERE 건물명 = '한빛타워' AND 증상 = '소음'",
            ),
            (CHANGE, "제일 오래된 건물이 어디야?", "SELECT arg_min(건물명, 준공연도) FROM 건물"),
            (FOLLOW_UP, "관리소장 누구야", "SELECT arg_min(관리소장, 준공연도) FROM 건물"),
        ],
    ),
    Case(
        "ko-elevators-highest",
        elevators,
        [
            (
                FIRST,
                "고장 접수가 가장 많은 건물 알려줘",
                f"SELECT 건물명 FROM 건물 WHERE 건물번호 = {MOST_FAULTS}",
            ),
            (
                FOLLOW_UP,
                "수리는 평균 몇 분 걸렸어?",
                f"SELECT avg(수리시간_분) FROM 승강기고장 WHERE 건물번호 = {MOST_FAULTS}",
            ),
            (
                FOLLOW_UP,
                "그 건물 강남구에 있는 거 맞아?",
                f"SELECT 지역 = '강남구' FROM 건물 WHERE 건물번호 = {MOST_FAULTS}",
            ),
            (
                FOLLOW_UP,
                "다온빌딩보다 승강기가 몇 대 더 많아?",
                "SELECT 승강기대수 "
                "- (SELECT 승강기대수 FROM 건물 WHERE 건물명 = '다온빌딩') "
                f"FROM 건물 WHERE 건물번호 = {MOST_FAULTS}",
            ),
            (
                CHANGE,
                "2010년 이후에 준공된 건물은 몇 개야?",
                "SELECT count(*) FROM 건물 WHERE 준공연도 >= 2010",
            ),
        ],
    ),
    Case(
        "ko-elevators-period",
        elevators,
        [
            (
                FIRST,
                "송파구 건물들 9월 고장 건수 합계 부탁해요",
                f"SELECT count(*) FROM {FAULTS} WHERE 지역 = '송파구' AND month(접수일) = 9",
            ),
            (
                FOLLOW_UP,
                "10월은요?",
                f"SELECT count(*) FROM {FAULTS} WHERE 지역 = '송파구' AND month(접수일) = 10",
            ),
            (
                FOLLOW_UP,
                "마포구도 봐주세요",
                f"SELECT count(*) FROM {FAULTS} WHERE 지역 = '마포구' AND month(접수일) = 10",
            ),
            (
                FOLLOW_UP,
                "그중 제일 오래 걸린 수리는 몇 분이었어요?",
                f"SELECT max(수리시간_분) FROM {FAULTS} WHERE 지역 = '마포구' AND month(접수일) = 10",
            ),
            (
                CHANGE,
                "전체 고장 기록에서 급정지는 몇 건인가요?",
                "SELECT count(*) FROM 승강기고장 WHERE 증상 = '급정지'",
            ),
        ],
    ),
    Case(
        "ko-backups-named",
        backups,
        [
            (
                FIRST,
                "ceres 서버 메모리 몇 기가야?",
                "SELECT memory_gb FROM servers WHERE server_name = 'ceres'",
            ),
            (FOLLOW_UP, "atlas는?", "SELECT memory_gb FROM servers WHERE server_name = 'atlas'"),
            (
                FOLLOW_UP,
                "그거 코어 20개 넘어?",
                "SELECT cpu_cores > 20 FROM servers WHERE server_name = 'atlas'",
            ),
            (
                FOLLOW_UP,
                "백업 실패는 몇 번 났어?",
                f"SELECT count(*) FROM {BACKUPS} WHERE server_name = 'atlas' AND result = 'failed'",
            ),
            (CHANGE, "Windows 쓰는 서버 뭐뭐 있어?", "SELECT server_name FROM servers WHERE os = 'Windows'"),
        ],
    ),
    Case(
        "ko-backups-lowest",
        backups,
        [
            (FIRST, "메모리 제일 작은 서버가 뭐죠", "SELECT arg_min(server_name, memory_gb) FROM servers"),
            (FOLLOW_UP, "OS는 뭐 써요?", f"SELECT os FROM servers WHERE server_id = {SMALLEST_SERVER}"),
            (
                FOLLOW_UP,
                "그 서버 지난달에 백업 몇 번 돌았어요?",
                "SELECT count(*) FROM backups "
                f"WHERE server_id = {SMALLEST_SERVER} AND month(backup_date) = 10",
            ),
            (
                FOLLOW_UP,
                "이번 달은요",
                "SELECT count(*) FROM backups "
                f"WHERE server_id = {SMALLEST_SERVER} AND month(backup_date) = 11",
            ),
            (
                CHANGE,
                "모든 서버 통틀어서 지금까지 실패한 백업이 몇 건이에요?",
                "SELECT count(*) FROM backups WHERE result = 'failed'",
            ),
        ],
    ),
    Case(
        "ko-backups-set",
        backups,
        [
            (FIRST, "Ubuntu 서버 목록 보여줘", "SELECT server_name FROM servers WHERE os = 'Ubuntu'"),
            (
                FOLLOW_UP,
                "여기서 Seoul에 있는 것만",
                "SELECT server_name FROM servers WHERE os = 'Ubuntu' AND location = 'Seoul'",
            ),
            (
                FOLLOW_UP,
                "둘이 메모리 차이 얼마나 나?",
                "SELECT max(memory_gb) - min(memory_gb) FROM servers "
                "WHERE os = 'Ubuntu' AND location = 'Seoul'",
            ),
            (
                CHANGE,
                "우리 서버 중에 코어 수 제일 많은 게 뭐야?",
                "SELECT arg_max(server_name, cpu_cores) FROM servers",
            ),
            (
                FOLLOW_UP,
                "그건 백업 한 번에 평균 몇 분 걸려?",
                "SELECT avg(duration_min) FROM backups "
                "WHERE server_id = (SELECT arg_max(server_id, cpu_cores) FROM servers)",
            ),
        ],
    ),
]
