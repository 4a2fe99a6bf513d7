"""Surnames so common that a name with one of them says little, however small the dumps are.

They are spelt as `parse_name` gives them.
"""

_EAST_ASIAN = """
wang li zhang liu chen yang huang zhao wu zhou xu sun ma zhu hu guo he gao lin luo zheng liang xie song tang han feng
deng cao peng zeng xiao tian dong yuan pan yu jiang cai jia ding wei xue ye yan du dai xia zhong fan fang shi yao tan
liao zou xiong jin lu lv hao kong bai cui kang mao qiu qin gu hou shao meng long wan duan lei qian yin yi chang qiao lai
gong wen shen su ren cheng fu tao qi zhan ji niu hong ni chu mo qu xing zhuang yue geng bao wong chan cheung leung lau
lam ng ho chow tsai hsu liu lo hsieh kuo chiu tseng chou chiang lim kim lee park choi jung jeong cho yoon jang oh seo
shin kwon hwang ahn yoo chung nguyen tran le pham sato suzuki takahashi tanaka watanabe ito yamamoto nakamura kobayashi
kato yoshida yamada
"""
_OTHER = """
smith johnson williams brown jones miller davis wilson anderson taylor thomas moore martin jackson thompson white harris
clark lewis robinson walker young allen king wright scott hill green adams baker nelson campbell mitchell roberts evans
garcia rodriguez martinez hernandez lopez gonzalez perez sanchez fernandez gomez silva santos oliveira souza pereira
costa muller schmidt schneider fischer weber meyer wagner rossi ivanov cohen singh kumar sharma gupta patel das shah
jain khan ali ahmed ahmad
"""
EAST_ASIAN = frozenset(_EAST_ASIAN.split())
COMMON = EAST_ASIAN | frozenset(_OTHER.split())
